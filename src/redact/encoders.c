/* Writes a value in each of the forms of forms.c. */
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/span.h"
#include "redact/forms.h"

static inline void put(struct writer *writer, char byte)
{
        if (is_visible(&writer->colour, byte) && !writer_is_full(writer))
                writer->data[writer->size++] = byte;
}

static void put_bytes(struct writer *writer, struct bytes text)
{
        for (size_t at = 0; at < text.size && !writer_is_full(writer); at++)
                put(writer, text.data[at]);
}

void encode_raw(const struct form *form, struct bytes value, struct writer *writer)
{
        (void)form;
        writer->size = MIN(value.size, writer->capacity);
        memcpy(writer->data, value.data, writer->size);
}

void encode_visible(const struct form *form, struct bytes value, struct writer *writer)
{
        (void)form;
        put_bytes(writer, value);
}

void encode_dumped(const struct form *form, struct bytes value, struct writer *writer)
{
        (void)form;
        for (size_t at = 0; at < value.size && !writer_is_full(writer); at++)
                if (value.data[at] != '\r')
                        writer->data[writer->size++] = value.data[at];
}

void encode_spaces(const struct form *form, struct bytes value, struct writer *writer)
{
        (void)form;
        for (size_t at = 0; at < value.size && !writer_is_full(writer); at++)
                put(writer, (char)(value.data[at] == '\n' ? ' ' : value.data[at]));
}

static bool separates_words(char byte)
{
        return byte == ' ' || byte == '\t' || byte == '\n';
}

/* As an unquoted `echo $VALUE` prints it. */
void encode_words(const struct form *form, struct bytes value, struct writer *writer)
{
        bool was_blank = false;

        (void)form;
        for (size_t at = 0; at < value.size && !writer_is_full(writer); at++) {
                bool blank = separates_words(value.data[at]);

                if (!blank)
                        put(writer, value.data[at]);
                else if (!was_blank)
                        put(writer, ' ');
                was_blank = blank;
        }
}

/* For the word that starts at `at`. A table, since the reserve asks this at each step of a search. */
static bool needs_quotes(const char *at, const char *end)
{
        static const bool is_special[UCHAR_MAX + 1] = {
                ['\''] = true, ['"'] = true, ['\\'] = true, ['|'] = true, ['&'] = true,
                [';'] = true,  ['('] = true, [')'] = true,  ['<'] = true, ['>'] = true,
                ['!'] = true,  ['{'] = true, ['}'] = true,  ['*'] = true, ['['] = true,
                ['?'] = true,  [']'] = true, ['^'] = true,  ['$'] = true, ['`'] = true,
        };

        if (*at == '#' || *at == '~')
                return true;
        while (at < end && !separates_words(*at) && !is_special[(unsigned char)*at])
                at++;
        return at < end && !separates_words(*at);
}

/* As bash traces an unquoted $VALUE, but for the outermost quotes. */
void encode_traced_words(const struct form *form, struct bytes value, struct writer *writer)
{
        const char *end = value.data + value.size;

        (void)form;
        for (const char *at = value.data; at < end && !writer_is_full(writer);) {
                const bool is_quoted = needs_quotes(at, end);

                if (at > value.data)
                        put_bytes(writer, bytes_of(is_quoted ? " '" : " "));
                for (; at < end && !separates_words(*at) && !writer_is_full(writer); at++)
                        if (*at == '\'')
                                put_bytes(writer, bytes_of("'\\''"));
                        else
                                put(writer, *at);
                while (at < end && separates_words(*at))
                        at++;
                if (is_quoted && at < end)
                        put(writer, '\'');
        }
}

void encode_backslashed(const struct form *form, struct bytes value, struct writer *writer)
{
        for (size_t at = 0; at < value.size && !writer_is_full(writer); at++) {
                bool starts_character = form->splits_characters || !is_continuation(value.data[at]);

                if (form->backslashed ? is_one_of(value.data[at], form->backslashed) : starts_character)
                        put(writer, '\\');
                put(writer, value.data[at]);
        }
}

void encode_hex(const struct form *form, struct bytes value, struct writer *writer)
{
        char *data = writer->data;

        writer->size = MIN(2 * value.size, writer->capacity);
        for (size_t i = 0, size = writer->size; i < size; i++)
                data[i] = form->digits[(unsigned char)value.data[i / 2] >> (i % 2 ? 0 : 4) & 15];
}

/* Without padding, only the digits that depend on the value alone. */
void encode_base64(const struct form *form, struct bytes value, struct writer *writer)
{
        const unsigned char *data = (const unsigned char *)value.data;
        size_t end = 8 * value.size - (form->padding ? 0 : 5), size = 0;
        char *text = writer->data;

        for (size_t bit = first_encoded_bit(form); bit < end && size < writer->capacity; bit += 6) {
                unsigned pair =
                        (unsigned)data[bit / 8] << 8 | (bit / 8 + 1 < value.size ? data[bit / 8 + 1] : 0);

                text[size++] = form->digits[pair >> (10 - bit % 8) & 63];
        }
        writer->size = size;
        for (size_t i = value.size; form->padding && i % 3; i++)
                put_bytes(writer, bytes_of(form->padding));
}

static void put_unpadded(struct writer *writer, bool decimal, uint32_t number)
{
        char digits[sizeof "4294967295"];

        snprintf(digits, sizeof digits, decimal ? "%u" : "%X", number);
        put_bytes(writer, bytes_of(digits));
}

/* In `format`, each L is a lower-case hex digit, each H an upper-case one and each O an octal one.
 * D is the whole number in decimal, and X in hex. */
static void put_number(struct writer *writer, const char *format, uint32_t number)
{
        for (; *format; format++) {
                if (*format == 'L' || *format == 'H')
                        put(writer,
                            (*format == 'L' ? "0123456789abcdef"
                                            : "0123456789ABCDEF")[number >> 4 * (strlen(format) - 1) & 15]);
                else if (*format == 'O')
                        put(writer, (char)('0' + (number >> 3 * (strlen(format) - 1) & 7)));
                else if (*format == 'D' || *format == 'X')
                        put_unpadded(writer, *format == 'D', number);
                else
                        put(writer, *format);
        }
}

/* Unlike the other percent forms, this also encodes - _ and the full stop. */
void encode_strict_percent(const struct form *form, struct bytes value, struct writer *writer)
{
        (void)form;
        for (size_t at = 0; at < value.size && !writer_is_full(writer); at++)
                if (is_alphanumeric(value.data[at]))
                        put(writer, value.data[at]);
                else
                        put_number(writer, "%HH", (unsigned char)value.data[at]);
}

static void escape_ascii(const struct form *form, char byte, struct writer *writer)
{
        for (const char *word = form->named && strchr(form->named, byte) ? form->named : ""; *word;) {
                const char *end = strchrnul(word + 1, ' ');

                if (*word == byte)
                        return put_bytes(writer, (struct bytes){ word + 1, (size_t)(end - word - 1) });
                word = end + (*end != '\0');
        }
        bool is_control = byte < ' ' || (byte == 0x7f && !form->keeps_delete);
        if (form->ascii && (is_control || (form->punctuation && strchr(form->punctuation, byte))))
                put_number(writer, form->ascii, (uint32_t)byte);
        else
                put(writer, byte);
}

static uint32_t decode_character(struct bytes character)
{
        uint32_t code = (unsigned char)character.data[0] & (0x7fU >> character.size);

        for (size_t i = 1; i < character.size; i++)
                code = code << 6 | ((unsigned char)character.data[i] & 0x3fU);
        return code;
}

static void escape_character(const struct form *form, struct bytes character, struct writer *writer)
{
        uint32_t code = decode_character(character);
        bool printable = code > 0xa0 && code != 0xad && code != 0x2028 && code != 0x2029 && code != 0xfeff;

        if (form->keeps_printable && printable) {
                put_bytes(writer, character);
        } else if (code <= 0xffff || form->unicode[0] == '&') {
                put_number(writer, form->unicode, code);
        } else if (form->ascii[1] != 'u') {
                put_number(writer, "\\ULLLLLLLL", code);
        } else {
                /* JSON knows only UTF-16. */
                put_number(writer, form->unicode, 0xd800 + ((code - 0x10000) >> 10));
                put_number(writer, form->unicode, 0xdc00 + (code & 0x3ff));
        }
}

void encode_escaped(const struct form *form, struct bytes value, struct writer *writer)
{
        for (size_t at = 0, size; at < value.size && !writer_is_full(writer); at += MAX(size, 1)) {
                unsigned char byte = (unsigned char)value.data[at];

                size = byte < 0x80 ? 1
                                   : utf8_character_size((struct bytes){ value.data + at, value.size - at });
                if (is_plain((char)byte))
                        put(writer, (char)byte);
                else if (size == 1)
                        escape_ascii(form, (char)byte, writer);
                else if (size > 1 && form->unicode)
                        escape_character(form, (struct bytes){ value.data + at, size }, writer);
                else if (byte >= 0x80 && form->byte)
                        size = 1, put_number(writer, form->byte, byte);
                else
                        put_bytes(writer, (struct bytes){ value.data + at, MAX(size, 1) });
        }
}
