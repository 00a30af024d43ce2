#include "redact/parts.h"

#include <stdlib.h>

#include "base/scoped.h"
#include "base/span.h"
#include "redact/forms.h"
#include "secret/looks.h"

enum {
        SHORTEST_LINE = 16,
        SHORTEST_JSON_STRING = 32,
        /* A URL in a line of a file in a JSON string still has its password found. */
        DEEPEST = 4,
};

struct collector {
        struct arena *arena;
        part_list *parts;
        int depth;
};

static void add_with_parts(struct collector collector, struct bytes value);

static struct bytes between(const char *start, const char *end)
{
        return (struct bytes){ start, (size_t)(end - start) };
}

static bool read_hex(const char *at, const char *end, size_t size, uint32_t *number)
{
        char digits[5] = "";

        if ((size_t)(end - at) < size)
                return false;
        memcpy(digits, at, size);
        *number = (uint32_t)strtoul(digits, NULL, 16);
        return strspn(digits, "0123456789abcdefABCDEF") == size;
}

static void add_password(struct collector collector, struct bytes password)
{
        const char *end = password.data + password.size;
        char *decoded = memchr(password.data, '%', password.size)
                                ? arena_allocate(collector.arena, password.size)
                                : NULL;
        size_t size = 0;
        uint32_t byte;

        if (password.size >= SHORTEST_PART)
                list_add(collector.arena, collector.parts, password);
        for (const char *at = password.data; decoded && at < end; at++) {
                decoded[size++] = *at;
                if (*at == '%' && read_hex(at + 1, end, 2, &byte)) {
                        decoded[size - 1] = (char)byte;
                        at += 2;
                }
        }
        if (size >= SHORTEST_PART)
                list_add(collector.arena, collector.parts, { decoded, size });
}

static char *put_utf8(char *text, uint32_t code)
{
        int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

        *text++ = (char)(following ? 0xff80U >> following | code >> 6 * following : code);
        while (following--)
                *text++ = (char)(0x80 | (code >> 6 * following & 0x3f));
        return text;
}

/* Not Jansson's job: it leaves copies unwiped, and refuses a file with a comment or a trailing comma. */
static struct bytes unescape(struct arena *arena, struct bytes string)
{
        static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
        char *start = memchr(string.data, '\\', string.size) ? arena_allocate(arena, string.size) : NULL,
             *next = start;
        uint32_t code, low;

        for (const char *at = string.data, *end = at + string.size; start && at < end; at++) {
                if (*at != '\\' || at + 1 == end) {
                        *next++ = *at;
                } else if (*++at == 'u' && read_hex(at + 1, end, 4, &code)) {
                        at += 4;
                        if (code >> 10 == 0x36 && end - at > 2 && at[1] == '\\' &&
                            read_hex(at + 3, end, 4, &low)) {
                                code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
                                at += 6;
                        }
                        next = put_utf8(next, code);
                } else {
                        const char *letter = *at ? strchr(letters, *at) : NULL;

                        *next++ = *(letter ? &controls[letter - letters] : at);
                }
        }
        return start ? between(start, next) : string;
}

static bool is_plain_url(struct bytes text)
{
        const char *end = text.data + text.size, *at = text.data;

        while (at < end && (is_plain(*at) || *at == '+'))
                at++;
        /* A query often carries a signature, and a user's name a token. */
        return end - at > 3 && memcmp(at, "://", 3) == 0 && skip_to(at, end, "?#@;= \n") == end;
}

static void add_if_secret(struct collector collector, struct bytes name, struct bytes value)
{
        if (value.size >= SHORTEST_PART && looks_secret(name, value))
                add_with_parts(collector, value);
}

/* `end` if the string that starts at `at` is not closed. */
static const char *find_closing_quote(const char *at, const char *end)
{
        while (at < end && *at != '"')
                at += *at == '\\' && at + 1 < end ? 2 : 1;
        return at;
}

static void add_json_values(struct collector collector, struct bytes json)
{
        const char *end = json.data + json.size;
        struct bytes name = { "", 0 };

        for (const char *at = json.data; at < end; at++) {
                const char *start = at;

                if (*at == '}' || *at == '{') {
                        name.size = 0;
                } else if (*at >= '0' && *at <= '9') {
                        at = skip_over(at, end, "0123456789") - 1;
                        add_if_secret(collector, name, between(start, at + 1));
                } else if (*at == '"') {
                        at = find_closing_quote(start + 1, end);
                        if (at == end)
                                return;
                        struct bytes string = unescape(collector.arena, between(start + 1, at));
                        const char *next = skip_over(at + 1, end, " \t\r\n");

                        if (next < end && *next == ':')
                                name = string;
                        else if (string.size >= SHORTEST_JSON_STRING && !is_plain_url(string))
                                add_with_parts(collector, string);
                        else
                                add_if_secret(collector, name, string);
                }
        }
}

static void add_entry(struct collector collector, struct bytes entry)
{
        const char *equals = memchr(entry.data, '=', entry.size);

        if (!equals)
                return;
        struct bytes name = bytes_trim(between(entry.data, equals));
        struct bytes value = bytes_trim(between(equals + 1, entry.data + entry.size));
        const char *space = memrchr(name.data, ' ', name.size), *closing = NULL;

        if (space)
                name = between(space + 1, name.data + name.size);
        if (value.size && (value.data[0] == '"' || value.data[0] == '\''))
                closing = memrchr(value.data + 1, value.data[0], value.size - 1);
        struct bytes bare = closing ? between(value.data + 1, closing) : value;
        add_if_secret(collector, name, bare);
        if (closing && *closing == '"' && memchr(bare.data, '\\', bare.size))
                add_if_secret(collector, name, unescape(collector.arena, bare));
}

/* A value may hold a separator, so each reading counts: the line as one entry, as one before a comment, and
 * as several, like a connection string, a query or a command's options. */
static void add_entries(struct collector collector, struct bytes line)
{
        static const char *const separators[] = { ";", "?&", " \t" };
        const char *end = line.data + line.size, *equals = skip_to(line.data, end, "=");
        const char *comment = memmem(equals, (size_t)(end - equals), " #", 2);

        add_entry(collector, line);
        if (comment)
                add_entry(collector, between(line.data, comment));
        for (size_t i = 0; i < COUNT(separators); i++) {
                bool has_several = skip_to(skip_to(equals, end, separators[i]), end, "=") < end;

                for (const char *at = line.data, *next; has_several && at < end; at = next + (next < end)) {
                        next = skip_to(at, end, separators[i]);
                        add_entry(collector, between(at, next));
                }
        }
}

/* Each URL is read up to the next, and the first also to the end, as its password may hold anything. */
static void add_passwords(struct collector collector, struct bytes line)
{
        const char *end = line.data + line.size, *slashes = memmem(line.data, line.size, "://", 3);

        for (const char *next, *first = slashes; slashes; slashes = next) {
                const char *scheme = slashes - (slashes > line.data);

                next = memmem(slashes + 1, (size_t)(end - slashes - 1), "://", 3);
                add_password(collector, url_password(between(scheme, next ? next : end)));
                if (next && slashes == first)
                        add_password(collector, url_password(between(scheme, end)));
        }
}

static void add_lines(struct collector collector, struct bytes text)
{
        for (const char *at = text.data, *end = at + text.size, *next; at < end; at = next) {
                next = memchr(at, '\n', (size_t)(end - at));
                next = next ? next + 1 : end;

                struct bytes line = bytes_trim(between(at, next));
                if (line.size >= SHORTEST_LINE && line.size < text.size && memcmp(line.data, "-----", 5) != 0)
                        list_add(collector.arena, collector.parts, line);
                add_passwords(collector, line);
                add_entries(collector, line);
        }
}

static void add_with_parts(struct collector collector, struct bytes value)
{
        struct bytes trimmed = bytes_trim(without_bom(value));

        list_add(collector.arena, collector.parts, value);
        if (!trimmed.size || collector.depth++ == DEEPEST)
                return;
        if (trimmed.size < value.size)
                list_add(collector.arena, collector.parts, trimmed);
        add_lines(collector, trimmed);

        /* An object may also follow a comment, or be the value of an entry. */
        const char *end = trimmed.data + trimmed.size;
        const char *json = is_one_of(trimmed.data[0], "[\"") ? trimmed.data : skip_to(trimmed.data, end, "{");
        add_json_values(collector, between(json, end));
}

void parts_collect(struct arena *arena, struct bytes secret, part_list *parts)
{
        add_with_parts((struct collector){ .arena = arena, .parts = parts }, secret);
}
