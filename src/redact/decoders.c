#include "redact/decoders.h"

#include "redact/forms.h"

static bool read_hex(const char *at, const char *end, size_t size, uint32_t *number)
{
        char digits[5] = "";

        if ((size_t)(end - at) < size)
                return false;
        memcpy(digits, at, size);
        *number = (uint32_t)strtoul(digits, NULL, 16);
        return strspn(digits, "0123456789abcdefABCDEF") == size;
}

struct bytes decode_percent(struct arena *arena, struct bytes text)
{
        char *decoded = memchr(text.data, '%', text.size) ? arena_allocate(arena, text.size) : NULL;
        size_t size = 0;
        uint32_t byte;

        for (const char *at = text.data, *end = at + text.size; decoded && at < end; at++) {
                decoded[size++] = *at;
                if (*at == '%' && read_hex(at + 1, end, 2, &byte)) {
                        decoded[size - 1] = (char)byte;
                        at += 2;
                }
        }
        return decoded ? (struct bytes){ decoded, size } : text;
}

char *put_utf8(char *text, uint32_t code)
{
        int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

        *text++ = (char)(following ? 0xff80U >> following | code >> 6 * following : code);
        while (following--)
                *text++ = (char)(0x80 | (code >> 6 * following & 0x3f));
        return text;
}

struct bytes decode_backslashes(struct arena *arena, struct bytes text)
{
        static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
        char *start = memchr(text.data, '\\', text.size) ? arena_allocate(arena, text.size) : NULL,
             *next = start;
        uint32_t code, low;

        for (const char *at = text.data, *end = at + text.size; start && at < end; at++) {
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
        return start ? (struct bytes){ start, (size_t)(next - start) } : text;
}

struct bytes decode_doubled_quotes(struct arena *arena, struct bytes text)
{
        char *decoded = arena_allocate(arena, text.size);
        size_t size = 0;

        for (size_t at = 0; decoded && at < text.size; at++) {
                decoded[size++] = text.data[at];
                at += text.data[at] == '\'' && at + 1 < text.size && text.data[at + 1] == '\'';
        }
        return decoded ? (struct bytes){ decoded, size } : text;
}

/* The size of the result, or 0 if it is no text. `output` may be NULL. */
static size_t read_base64(struct bytes text, char *output)
{
        static const char digits[] = ALPHANUMERIC "+/-_";
        size_t size = 0;
        unsigned bits = 0, count = 0;

        for (const char *at = text.data; at < text.data + text.size; at++) {
                const char *digit = memchr(digits, *at, sizeof digits - 1);

                if (*at == '=' || *at == '\n' || *at == '\r')
                        continue;
                if (!digit)
                        return 0;
                bits = bits << 6 | (unsigned)(digit - digits < 64 ? digit - digits : digit - digits - 2);
                if ((count += 6) < 8)
                        continue;
                unsigned char byte = (unsigned char)(bits >> (count -= 8));
                if (byte > '~' || (byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r'))
                        return 0;
                if (output)
                        output[size] = (char)byte;
                size++;
        }
        return size;
}

struct bytes decode_base64(struct arena *arena, struct bytes text)
{
        size_t size = read_base64(text, NULL);
        char *decoded = size ? arena_allocate(arena, size) : NULL;

        return decoded ? (struct bytes){ decoded, read_base64(text, decoded) } : text;
}
