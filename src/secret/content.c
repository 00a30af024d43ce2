#include "secret/content.h"

#include "base/file.h"
#include "base/span.h"
#include "base/untrusted.h"
#include "secret/looks.h"
#include "secret/shapes.h"

#define FILE_SIZE_LIMIT MIB
#define BLANKS " \t\r"
#define QUOTES "\"'`"
#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.-" DIGITS

static bool contains(struct bytes text, const char *part)
{
        return memmem(text.data, text.size, part, strlen(part));
}

static bool is_word(struct bytes text, const char *word)
{
        return text.size == strlen(word) && memcmp(text.data, word, text.size) == 0;
}

static struct bytes next_line(const char **at, const char *end)
{
        struct bytes line = between(*at, skip_to(*at, end, "\n"));

        *at += line.size + (line.data + line.size < end);
        return line;
}

/* $(COMMAND), ${NAME} or $NAME. The last must be in capitals, since a password may start with a $ too. Of
 * ${NAME:-default} the default is left to judge. */
static struct bytes without_reference(struct bytes value)
{
        const char *end = value.data + value.size, *rest;

        if (value.size < 2 || *value.data != '$')
                return value;
        if (value.data[1] == '(')
                return between(end, end);
        if (value.data[1] != '{') {
                rest = skip_over(value.data + 1, end, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS);
                return !is_one_of(value.data[1], DIGITS) && (rest == end || *rest == '/') ? between(end, end)
                                                                                          : value;
        }
        rest = skip_over(skip_to(value.data, end, ":-?}"), end, ":");
        return rest < end && *rest == '-' ? between(rest + 1, skip_to(rest, end, "}")) : between(end, end);
}

/* What npm, Yarn, pip and .netrc call a password, which counts however short it is. */
static bool is_password_name(struct bytes name)
{
        static const char *const names[] = { "password",   "_password",    "_auth",
                                             "_authToken", "npmAuthIdent", "npmAuthToken" };

        for (size_t i = 0; i < COUNT(names); i++)
                if (is_word(name, names[i]))
                        return true;
        return false;
}

static bool is_secret_value(struct bytes name, struct bytes given)
{
        struct bytes value = without_reference(given), password = url_password(value);

        if (!value.size || (password.size && !without_reference(password).size))
                return secret_within(given).size;
        /* Without a name, a random string is more often a checksum. */
        if (!name.size)
                return looks_secret(name, value);
        return is_password_name(name) || looks_secret_in_file(name, value);
}

/* The quoted text or the word at `at`. */
static struct bytes value_at(const char *at, const char *end)
{
        at = skip_over(at, end, BLANKS);
        if (at < end && is_one_of(*at, QUOTES))
                return between(at + 1, skip_to(at + 1, end, (char[]){ *at, '\0' }));
        return between(at, skip_to(at, end, BLANKS ","));
}

/* Whether a word of the line assigns a secret, or is one by itself. A word is judged with its first name
 * only, and with the one behind an npm registry's address or scope, so that the cost stays linear. */
static bool word_holds_secret(struct bytes word, const char *line_end)
{
        const char *end = word.data + word.size, *start = skip_over(word.data, end, QUOTES "#;{-");
        const char *equals = memchr(start, '=', (size_t)(end - start));
        const char *scope =
                equals && is_one_of(*start, "/@") ? memrchr(start, ':', (size_t)(equals - start)) : NULL;

        start = scope ? scope + 1 : start;
        struct bytes name = between(start, skip_over(start, end, NAME_CHARACTERS));
        const char *sign = skip_over(skip_over(start + name.size, end, QUOTES), line_end, BLANKS);
        bool is_url = line_end - sign > 2 && memcmp(sign, "://", 3) == 0;

        if (name.size && sign < line_end && is_one_of(*sign, "=:") && !is_url) {
                struct bytes value = value_at(sign + 1, line_end);

                /* A passphrase needs no quotes, and its first word may be short. */
                if (value.size && !is_one_of(value.data[-1], QUOTES) && start + name.size + 1 == value.data &&
                    value.size < strlen("secret") && *value.data != '$')
                        value = between(value.data, skip_to(value.data, line_end, "#=:"));
                return is_secret_value(name, bytes_trim(value));
        }
        return is_secret_value(bytes_of(""), between(start, skip_to(start, end, QUOTES)));
}

/* HOST:PORT:DATABASE:USER:PASSWORD */
static bool is_pgpass_line(struct bytes line)
{
        const char *end = line.data + line.size, *port = skip_to(line.data, end, BLANKS "=:");
        const char *rest = port < end && *port == ':' ? skip_over(port + 1, end, DIGITS "*") : port;
        int colons = 0;

        for (const char *at = rest; rest > port + 1 && at < end && *rest == ':'; at++)
                colons += *at == ':';
        return colons >= 3;
}

static bool line_holds_secret(struct bytes line)
{
        const char *end = line.data + line.size;
        /* In a comment, "password" is more often a word of a sentence than the keyword of a .netrc. */
        bool may_be_netrc = !line.size || *line.data != '#' || contains(line, "login ");

        if (contains(line, "PRIVATE KEY-----") || is_pgpass_line(line))
                return true;
        for (const char *at = line.data; (at = skip_over(at, end, BLANKS ",")) < end;) {
                struct bytes word = between(at, skip_to(at, end, BLANKS ","));

                at += word.size;
                struct bytes next = value_at(at, end);
                /* A .netrc and a .yarnrc have only blanks between a name and its value. */
                bool names_next =
                        (may_be_netrc && is_word(word, "password")) || contains(word, "_authToken\"");

                if (word_holds_secret(word, end) ||
                    (names_next && next.size && !is_one_of(*next.data, "=:") && without_reference(next).size))
                        return true;
        }
        return false;
}

/* In INI and YAML files, a value may stand on the indented lines that follow its name. */
static bool is_password_heading(struct bytes line)
{
        const char *end = line.data + line.size, *start = skip_over(line.data, end, QUOTES);
        const struct bytes name = between(start, skip_over(start, end, NAME_CHARACTERS));

        return is_password_name(name) && skip_over(start + name.size, end, QUOTES BLANKS "=:") == end;
}

/* YAML's | and >, as in "name: >-", only say how to read the lines that follow. */
static struct bytes without_block_sign(struct bytes line)
{
        const char *end = line.data + line.size, *colon = skip_to(line.data, end, ":");
        const char *sign = skip_over(colon, end, ":" BLANKS);
        const bool has_sign = sign < end && is_one_of(*sign, "|>") && skip_over(sign + 1, end, "+-") == end;

        return has_sign ? between(line.data, colon + 1) : line;
}

static size_t indentation(struct bytes line)
{
        return (size_t)(skip_over(line.data, line.data + line.size, BLANKS) - line.data);
}

/* Appends the line without its URL's login, if that leaves no secret. */
static void keep_address(struct bytes line, struct buffer *kept)
{
        const char *end = line.data + line.size, *scheme = memmem(line.data, line.size, "://", 3);
        const char *host =
                scheme ? memrchr(scheme, '@', (size_t)(skip_to(scheme, end, BLANKS) - scheme)) : NULL;
        scoped_buffer struct buffer address = { 0 };

        if (!host)
                return;
        buffer_append(&address, line.data, (size_t)(scheme + 3 - line.data));
        buffer_append(&address, host + 1, (size_t)(end - host - 1));
        if (!address.exhausted && !line_holds_secret(bytes_trim(buffer_bytes(&address))))
                buffer_format(kept, "%s\n", address.data);
}

/* Says whether there is a secret, and appends all the rest to `kept`. */
static bool sift(struct bytes text, struct buffer *kept)
{
        size_t hidden_above = SIZE_MAX; /* lines that are indented further continue a secret */
        bool found = false;

        if (memchr(text.data, '\0', text.size))
                return true;
        text = without_bom(text);
        for (const char *at = text.data, *end = at + text.size; at < end;) {
                struct bytes line = next_line(&at, end), trimmed = bytes_trim(line);
                const struct bytes setting = without_block_sign(trimmed);

                if (trimmed.size && indentation(line) > hidden_above) {
                        found |= without_reference(trimmed).size > 0;
                } else if (line_holds_secret(setting)) {
                        found = true;
                        hidden_above = indentation(line);
                        keep_address(line, kept);
                } else {
                        /* An empty line or a comment does not end a value. */
                        if (trimmed.size && *trimmed.data != '#')
                                hidden_above = is_password_heading(setting) ? indentation(line) : SIZE_MAX;
                        buffer_append(kept, line.data, (size_t)(at - line.data));
                }
        }
        return found;
}

bool text_holds_secret(struct bytes text)
{
        scoped_buffer struct buffer kept = { 0 };

        return sift(text, &kept);
}

const char *file_without_secrets(struct arena *arena, const char *path)
{
        scoped_buffer struct buffer text = { 0 }, kept = { 0 };
        scoped_fd int file = open_regular(arena, path, &(struct stat){ 0 });

        if (file < 0 || read_stream(file, path, FILE_SIZE_LIMIT, &text, &(cloche_error){ 0 }) < 0)
                return "";
        if (!sift(buffer_bytes(&text), &kept))
                return NULL;
        arena->exhausted |= kept.exhausted;
        /* The lines of a key that follow its first look like nothing. */
        return contains(buffer_bytes(&text), "KEY-----\n") || contains(buffer_bytes(&text), "KEY-----\r")
                       ? ""
                       : arena_copy(arena, buffer_bytes(&kept));
}

bool file_holds_secret(struct arena *arena, const char *path)
{
        return file_without_secrets(arena, path);
}
