#include "redact/parts.h"

#include <stdlib.h>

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
        const char *slashes = memmem(text.data, text.size, "://", 3);

        /* A query often carries a signature, and a user's name a token. */
        for (const char *at = text.data; slashes && at < text.data + text.size; at++)
                if (*at == '?' || *at == ' ' || *at == '\n' || *at == '@')
                        return false;
        return slashes != NULL;
}

static void add_json_strings(struct collector collector, struct bytes json)
{
        const char *end = json.data + json.size;
        struct bytes name = { "", 0 };

        for (const char *at = json.data; at < end; at++) {
                if (*at == '}' || *at == '{')
                        name.size = 0;
                if (*at != '"')
                        continue;
                const char *start = ++at;
                while (at < end && *at != '"')
                        at += *at == '\\' && at + 1 < end ? 2 : 1;
                if (at == end)
                        return;
                struct bytes string = unescape(collector.arena, between(start, at));
                struct bytes rest = between(at + 1, end);
                while (rest.size && (unsigned char)rest.data[0] <= ' ')
                        rest = between(rest.data + 1, end);
                if (rest.size && rest.data[0] == ':')
                        name = string;
                else if (string.size >= SHORTEST_PART &&
                         (looks_secret(name, string) ||
                          (string.size >= SHORTEST_JSON_STRING && !is_plain_url(string))))
                        add_with_parts(collector, string);
        }
}

static void add_entry(struct collector collector, struct bytes line)
{
        const char *equals = memchr(line.data, '=', line.size);

        if (!equals)
                return;
        struct bytes name = bytes_trim(between(line.data, equals));
        struct bytes value = bytes_trim(between(equals + 1, line.data + line.size));
        const char *space = memrchr(name.data, ' ', name.size), *closing = NULL;

        if (space)
                name = between(space + 1, name.data + name.size);
        if (value.size && (value.data[0] == '"' || value.data[0] == '\''))
                closing = memrchr(value.data + 1, value.data[0], value.size - 1);
        if (closing)
                value = between(value.data + 1, closing);
        if (value.size >= SHORTEST_PART && looks_secret(name, value))
                add_with_parts(collector, value);
}

static void add_lines(struct collector collector, struct bytes text)
{
        for (const char *at = text.data, *end = at + text.size, *next; at < end; at = next) {
                next = memchr(at, '\n', (size_t)(end - at));
                next = next ? next + 1 : end;

                struct bytes line = bytes_trim(between(at, next));
                if (line.size >= SHORTEST_LINE && line.size < text.size && memcmp(line.data, "-----", 5) != 0)
                        list_add(collector.arena, collector.parts, line);
                add_password(collector, url_password(line));
                add_entry(collector, line);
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
        if (trimmed.data[0] == '{' || trimmed.data[0] == '[' || trimmed.data[0] == '"')
                add_json_strings(collector, trimmed);
}

void parts_collect(struct arena *arena, struct bytes secret, part_list *parts)
{
        add_with_parts((struct collector){ .arena = arena, .parts = parts }, secret);
}
