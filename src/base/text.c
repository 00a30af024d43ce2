#include "base/text.h"

#include <stdio.h>
#include <strings.h>

#include "base/ascii.h"
#include "base/clock.h"
#include "base/scoped.h"

bool ends_with(const char *text, const char *suffix)
{
        size_t size = strlen(text), suffix_size = strlen(suffix);

        return size >= suffix_size && same(text + size - suffix_size, suffix);
}

static bool is_space(char c)
{
        return c == ' ' || (c >= '\t' && c <= '\r');
}

struct bytes bytes_trim(struct bytes text)
{
        while (text.size && is_space(text.data[0]))
                text = (struct bytes){ text.data + 1, text.size - 1 };
        while (text.size && is_space(text.data[text.size - 1]))
                text.size--;
        return text;
}

size_t utf8_character_size(struct bytes text)
{
        static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
        const unsigned char *data = (const unsigned char *)text.data;

        if (!text.size || data[0] < 0x80)
                return text.size ? 1 : 0;
        size_t size = data[0] >= 0xf0 ? 4 : data[0] >= 0xe0 ? 3 : 2;
        if (data[0] < 0xc0 || data[0] > 0xf4 || size > text.size)
                return 0;
        uint32_t code = data[0] & (0x7fU >> size);
        for (size_t i = 1; i < size; i++) {
                if ((data[i] & 0xc0) != 0x80)
                        return 0;
                code = code << 6 | (data[i] & 0x3fU);
        }
        return code < smallest[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ? 0 : size;
}

bool is_utf8(struct bytes text)
{
        for (size_t at = 0, size; at < text.size; at += size) {
                size = (unsigned char)text.data[at] < 0x80
                               ? 1
                               : utf8_character_size((struct bytes){ text.data + at, text.size - at });
                if (!size)
                        return false;
        }
        return true;
}

struct bytes without_bom(struct bytes text)
{
        if (text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
                return (struct bytes){ text.data + 3, text.size - 3 };
        return text;
}

bool is_utf16(struct bytes text)
{
        return text.size >= 2 && (memcmp(text.data, "\xff\xfe", 2) == 0 ||
                                  memcmp(text.data, "\xfe\xff", 2) == 0 || !text.data[0] != !text.data[1]);
}

bool is_variable_name(struct bytes text)
{
        for (size_t i = 0; i < text.size; i++) {
                char c = text.data[i];
                bool letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z';

                if (!letter && c != '_' && !(i && is_digit(c)))
                        return false;
        }
        return text.size > 0;
}

static bool is_control(const unsigned char *character)
{
        return character[0] < 0x20 || character[0] == 0x7f || (character[0] == 0xc2 && character[1] < 0xa0);
}

void text_printable(struct bytes text, char *output, size_t size)
{
        size_t used = 0;

        for (size_t at = 0; at < text.size;) {
                size_t length = utf8_character_size((struct bytes){ text.data + at, text.size - at });
                bool escaped = !length || is_control((const unsigned char *)text.data + at);

                if (used + (escaped ? 4 : length) >= size)
                        break;
                if (escaped) {
                        output[used] = '\\';
                        output[used + 1] = 'x';
                        text_hex(text.data + at, 1, output + used + 2);
                } else {
                        memcpy(output + used, text.data + at, length);
                }
                used += escaped ? 4 : length;
                at += escaped ? 1 : length;
        }
        output[used] = '\0';
}

void text_hex(const void *data, size_t size, char *output)
{
        for (const unsigned char *byte = data; size--; byte++) {
                *output++ = "0123456789abcdef"[*byte >> 4];
                *output++ = "0123456789abcdef"[*byte & 15];
        }
        *output = '\0';
}

struct unit {
        const char *suffix;
        uint64_t scale;
};

/* By hand, because strtod follows the host's locale and takes signs, exponents and "inf". */
static bool parse_quantity(const char *text, const struct unit *units, size_t unit_count, uint64_t *value)
{
        unsigned __int128 digits = 0, divisor = 1;
        const char *point = NULL, *at = text;

        for (; is_digit(*at) || (*at == '.' && !point); at++) {
                if (*at == '.') {
                        point = at;
                        continue;
                }
                digits = digits * 10 + (unsigned)(*at - '0');
                divisor *= point ? 10 : 1;
                if (digits > INT64_MAX || divisor > INT64_MAX)
                        return false;
        }
        if (at == text || !is_digit(at[-1]))
                return false;
        for (const struct unit *unit = units; unit < units + unit_count; unit++) {
                unsigned __int128 scaled = (digits * unit->scale + divisor - 1) / divisor;

                if (strcasecmp(at, unit->suffix) != 0)
                        continue;
                *value = (uint64_t)scaled;
                return scaled <= INT64_MAX && !(point && unit->scale == 1);
        }
        return false;
}

bool parse_count(const char *text, uint64_t *count)
{
        return parse_quantity(text, &(struct unit){ "", 1 }, 1, count);
}

bool parse_size(const char *text, uint64_t *bytes)
{
        static const struct unit units[] = {
                { "", 1 },
                { "b", 1 },
                { "k", 1ULL << 10 },
                { "kb", 1ULL << 10 },
                { "kib", 1ULL << 10 },
                { "m", 1ULL << 20 },
                { "mb", 1ULL << 20 },
                { "mib", 1ULL << 20 },
                { "g", 1ULL << 30 },
                { "gb", 1ULL << 30 },
                { "gib", 1ULL << 30 },
                { "t", 1ULL << 40 },
                { "tb", 1ULL << 40 },
                { "tib", 1ULL << 40 },
        };

        return parse_quantity(text, units, COUNT(units), bytes);
}

bool parse_duration(const char *text, uint64_t *nanoseconds)
{
        static const struct unit units[] = {
                { "", SECOND },       { "ms", MILLISECOND },  { "s", SECOND },
                { "m", 60 * SECOND }, { "h", 3600 * SECOND }, { "d", 86400 * SECOND },
        };

        return parse_quantity(text, units, COUNT(units), nanoseconds);
}

struct numeral numeral_of(long long number)
{
        struct numeral numeral;

        snprintf(numeral.text, sizeof numeral.text, "%lld", number);
        return numeral;
}
