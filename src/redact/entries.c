/* Finds the named values in the formats in which people keep secrets. No format is parsed strictly: a secret
 * does not say which it has, and may be only a piece of a file. */
#include "redact/contents.h"

#include "base/span.h"
#include "redact/decoders.h"
#include "redact/forms.h"
#include "secret/shapes.h"

enum {
        SHORTEST_JSON_STRING = 32,
        PGPASS_FIELDS = 5,
};

static bool is_plain_url(struct bytes text)
{
        const char *end = text.data + text.size, *at = text.data;

        while (at < end && (is_plain(*at) || *at == '+'))
                at++;
        /* A query often carries a signature, and a user's name a token. */
        return end - at > 3 && memcmp(at, "://", 3) == 0 && skip_to(at, end, "?#@;= \n") == end;
}

/* `end` if the string that starts at `at` is not closed. */
static const char *find_closing_quote(const char *at, const char *end)
{
        while (at < end && *at != '"')
                at += *at == '\\' && at + 1 < end ? 2 : 1;
        return at;
}

void collect_json_values(struct collector collector, struct bytes json)
{
        const char *end = json.data + json.size;
        struct bytes name = { "", 0 };

        for (const char *at = json.data; at < end; at++) {
                const char *start = at;

                if (*at == '}' || *at == '{') {
                        name.size = 0;
                } else if (*at >= '0' && *at <= '9') {
                        at = skip_over(at, end, "0123456789") - 1;
                        collect_if_secret(collector, name, between(start, at + 1));
                } else if (*at == '"') {
                        at = find_closing_quote(start + 1, end);
                        if (at == end)
                                return;
                        struct bytes string =
                                decode_backslashes(&collector.parts->arena, between(start + 1, at));
                        const char *next = skip_over(at + 1, end, " \t\r\n");

                        if (next < end && *next == ':')
                                name = string;
                        else if (string.size >= SHORTEST_JSON_STRING && !is_plain_url(string))
                                collect_value(collector, string);
                        else
                                collect_if_secret(collector, name, string);
                }
        }
}

static struct bytes unquoted(struct bytes text)
{
        const char *closing = text.size && is_one_of(text.data[0], "\"'")
                                      ? memrchr(text.data + 1, text.data[0], text.size - 1)
                                      : NULL;

        return closing ? between(text.data + 1, closing) : text;
}

static void add_named(struct collector collector, struct bytes name, struct bytes value)
{
        const char *space = memrchr(name.data, ' ', name.size);
        struct bytes bare = unquoted(value);

        name = unquoted(space ? between(space + 1, name.data + name.size) : name);
        collect_if_secret(collector, name, bare);
        if (bare.size < value.size && value.data[0] == '"' && memchr(bare.data, '\\', bare.size))
                collect_if_secret(collector, name, decode_backslashes(&collector.parts->arena, bare));
        if (bare.size < value.size && value.data[0] == '\'' && memmem(bare.data, bare.size, "''", 2))
                collect_if_secret(collector, name, decode_doubled_quotes(&collector.parts->arena, bare));
}

/* YAML's &anchor and !!type. After another !tag comes a name, as in `!Ref Password`. */
static struct bytes without_properties(struct bytes value)
{
        const char *at = value.data, *end = at + value.size;

        while (end - at > 2 && (*at == '&' || memcmp(at, "!!", 2) == 0))
                at = skip_over(skip_to(at, end, " \t"), end, " \t");
        return between(at, end);
}

static void add_entry(struct collector collector, struct bytes entry, char sign)
{
        const char *end = entry.data + entry.size, *at = memchr(entry.data, sign, entry.size);

        /* Without the space, a colon is as likely to be part of a URL or a name. */
        if (!at || (sign == ':' && (at + 1 == end || !is_one_of(at[1], " \t"))))
                return;
        const struct bytes name = bytes_trim(between(entry.data, at)),
                           value = bytes_trim(between(at + 1, end));

        add_named(collector, name, value);
        if (sign == ':' && without_properties(value).size < value.size)
                add_named(collector, name, without_properties(value));
}

/* A value may hold a separator, so each reading counts: the line as one entry, as one before a comment, and
 * as several, like a connection string, a query or a command's options. */
static void add_entries(struct collector collector, struct bytes line)
{
        static const char *const separators[] = { ";", "?&", " \t" };
        const char *end = line.data + line.size, *equals = skip_to(line.data, end, "=");
        const char *comment = memmem(equals, (size_t)(end - equals), " #", 2);

        add_entry(collector, line, '=');
        if (comment)
                add_entry(collector, between(line.data, comment), '=');
        for (size_t i = 0; i < COUNT(separators); i++) {
                bool has_several = skip_to(skip_to(equals, end, separators[i]), end, "=") < end;

                for (const char *at = line.data, *next; has_several && at < end; at = next + (next < end)) {
                        next = skip_to(at, end, separators[i]);
                        add_entry(collector, between(at, next), '=');
                }
        }
}

/* YAML and HTTP's headers. The value may have a comment, or stand in braces with others. */
static void add_mappings(struct collector collector, struct bytes line)
{
        const char *end = line.data + line.size, *comment = memmem(line.data, line.size, " #", 2);

        add_entry(collector, line, ':');
        if (comment)
                add_entry(collector, between(line.data, comment), ':');
        for (const char *at = skip_to(line.data, end, "{"), *next; at < end; at = next) {
                next = skip_to(at + 1, end, "{,}");
                add_entry(collector, between(at + 1, next), ':');
        }
}

/* "name:", or "name: |" and the like for a block of text. */
static bool is_heading(struct bytes line)
{
        const char *end = line.data + line.size, *colon = memchr(line.data, ':', line.size);

        return colon && skip_over(colon + 1, end, " |>+-") == end;
}

static bool is_line(struct bytes line, const char *text)
{
        return line.size == strlen(text) && memcmp(line.data, text, line.size) == 0;
}

/* Under a service's `secrets:`, a Compose file lists only names. Other files may have the same headings. */
static bool names_a_secret(const struct heading *heading, struct bytes item)
{
        const char *end = item.data + item.size, *start = item.data + strlen("- ");
        const struct bytes name = bytes_trim(between(start, skip_to(start, end, "#")));

        return heading->is_in_services && is_line(heading->line, "secrets:") &&
               skip_over(start, end, ALPHANUMERIC "-_. \"'") >= name.data + name.size &&
               !is_random_password(unquoted(name));
}

/* The lines of a block and the items of a list go by their heading's name. */
void collect_below_heading(struct collector collector, struct heading *heading, struct bytes line,
                           size_t indent)
{
        const char *end = line.data + line.size, *colon = memchr(heading->line.data, ':', heading->line.size);

        if (colon && line.size) {
                const bool is_in_block = colon + 1 < heading->line.data + heading->line.size;
                const bool is_item = !is_in_block && line.size > 2 && memcmp(line.data, "- ", 2) == 0;
                const bool is_entry = end[-1] == ':' || memmem(line.data, line.size, ": ", 2);

                if (heading->has_value && indent <= heading->indent && !is_item)
                        heading->line.size = 0;
                else if ((is_in_block || !is_entry) && !(is_item && names_a_secret(heading, line)))
                        add_named(collector, between(heading->line.data, colon),
                                  is_item ? bytes_trim(between(line.data + 2, end)) : line);
                heading->has_value = true;
        }
        if (!indent && line.size && *line.data != '#')
                heading->is_in_services = is_line(line, "services:");
        if (is_heading(line))
                *heading = (struct heading){ .line = line,
                                             .indent = indent,
                                             .is_in_services = heading->is_in_services };
}

/* <password>value</password>, as in Maven's settings. */
static void add_elements(struct collector collector, struct bytes line)
{
        const char *end = line.data + line.size;

        for (const char *at = skip_to(line.data, end, "<"), *text; at < end; at = skip_to(text, end, "<")) {
                text = skip_to(at, end, ">");
                if (text < end && at[1] != '/')
                        collect_if_secret(collector, between(at + 1, skip_to(at, text, " ")),
                                          between(text + 1, skip_to(text, end, "<")));
        }
}

static bool is_netrc_line(struct bytes line)
{
        static const char *const keywords[] = { "machine", "default", "login", "password" };
        size_t size = (size_t)(skip_to(line.data, line.data + line.size, " \t") - line.data);

        for (size_t i = 0; i < COUNT(keywords); i++)
                if (size == strlen(keywords[i]) && memcmp(line.data, keywords[i], size) == 0)
                        return true;
        return false;
}

/* "password value", as in .netrc. */
static void add_netrc_passwords(struct collector collector, struct bytes line)
{
        const struct bytes name = bytes_of("password");
        const char *end = line.data + line.size;

        if (!is_netrc_line(line))
                return;
        for (const char *at = line.data; (at = memmem(at, (size_t)(end - at), name.data, name.size));) {
                const char *value = skip_over(at += name.size, end, " \t");

                if (value > at && value < end && *value != '=')
                        add_named(collector, name, between(value, at = skip_to(value, end, " \t")));
        }
}

/* "user:password", and the "host:port:database:user:password" of .pgpass. */
static void add_last_field(struct collector collector, struct bytes line)
{
        const char *end = line.data + line.size, *field = line.data;
        size_t fields = 1;

        if (skip_to(line.data, end, " \t\"") < end || memmem(line.data, line.size, "://", 3))
                return;
        for (const char *colon; (colon = skip_to(field, end, ":")) < end; field = colon + 1)
                fields++;
        if ((fields == 2 && collector.is_one_line) || fields == PGPASS_FIELDS)
                collect_if_secret(collector, bytes_of("password"), between(field, end));
}

void collect_entries(struct collector collector, struct bytes line)
{
        add_entries(collector, line);
        add_mappings(collector, line);
        add_elements(collector, line);
        add_netrc_passwords(collector, line);
        add_last_field(collector, line);
}
