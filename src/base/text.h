/* Small questions about strings and bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Borrowed bytes. */
struct bytes {
        const char *data;
        size_t size;
};

static inline struct bytes bytes_of(const char *text)
{
        return (struct bytes){ text, strlen(text) };
}

static inline bool same(const char *a, const char *b)
{
        return strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL if it does not start so. */
static inline const char *after(const char *text, const char *prefix)
{
        size_t size = strlen(prefix);

        return strncmp(text, prefix, size) == 0 ? text + size : NULL;
}

bool ends_with(const char *text, const char *suffix);

/* Without ASCII white space at either end. */
struct bytes bytes_trim(struct bytes text);

/* The size of the well-formed UTF-8 character at the start of `text`, or 0. */
size_t utf8_character_size(struct bytes text);
bool is_utf8(struct bytes text);

/* Without a leading UTF-8 byte order mark. */
struct bytes without_bom(struct bytes text);

/* Whether a text file was saved as UTF-16, which deserves a message of its own. */
bool is_utf16(struct bytes text);

/* [A-Za-z_][A-Za-z0-9_]* */
bool is_variable_name(struct bytes text);

/* Copies `text` with control characters and broken UTF-8 as \xNN, cut to fit `size` with its NUL. */
void text_printable(struct bytes text, char *output, size_t size);

/* Writes 2 * `size` lower-case digits and a NUL. */
void text_hex(const void *data, size_t size, char *output);

/* Each accepts the whole text or nothing. */
bool parse_count(const char *text, uint64_t *count);
bool parse_size(const char *text, uint64_t *bytes);           /* 4096, 64K, 512M, 1.5GiB */
bool parse_duration(const char *text, uint64_t *nanoseconds); /* 500ms, 30s, 5m, 1h, 2.5 */

/* A number as a name or a key. */
struct numeral {
        char text[sizeof "-9223372036854775808"];
};

struct numeral numeral_of(long long number);
