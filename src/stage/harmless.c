#include "stage/harmless.h"

/* U+202A to U+202E and U+2066 to U+2069. */
static bool reorders_text(const unsigned char *bytes)
{
        return bytes[0] == 0xe2 && ((bytes[1] == 0x80 && bytes[2] >= 0xaa && bytes[2] <= 0xae) ||
                                    (bytes[1] == 0x81 && bytes[2] >= 0xa6 && bytes[2] <= 0xa9));
}

/* Of the character at the start, or 0 if it is not harmless. */
static size_t harmless_size(struct bytes text)
{
        const unsigned char *bytes = (const unsigned char *)text.data;
        size_t size = utf8_character_size(text);
        bool is_control = *bytes < ' ' || *bytes == 0x7f || (size == 2 && *bytes == 0xc2 && bytes[1] < 0xa0);

        return is_control || (size == 3 && reorders_text(bytes)) ? 0 : size;
}

void append_harmless(struct buffer *output, struct bytes text)
{
        for (size_t at = 0, size; at < text.size; at += size ?: 1) {
                size = text.data[at] == '\t'
                               ? 1
                               : harmless_size((struct bytes){ text.data + at, text.size - at });
                if (size)
                        buffer_append(output, text.data + at, size);
                else
                        buffer_format(output, "\\x%02x", (unsigned char)text.data[at]);
        }
}

const char *quoted_path(struct arena *arena, const char *prefix, const char *path)
{
        static const char special[] = "\t\n\"\\", letters[] = "tn\"\\";
        scoped_buffer struct buffer text = { 0 };
        size_t length = strlen(path);

        for (size_t at = 0, size; at < length; at += size ?: 1) {
                const char *escaped = strchr(special, path[at]);

                size = harmless_size((struct bytes){ path + at, length - at });
                if (escaped)
                        buffer_format(&text, "\\%c", letters[escaped - special]);
                else if (size)
                        buffer_append(&text, path + at, size);
                else
                        buffer_format(&text, "\\%03o", (unsigned char)path[at]);
        }
        arena->exhausted |= text.exhausted;
        return arena_format(arena, text.size == length ? "%s%s" : "\"%s%s\"", prefix,
                            buffer_bytes(&text).data);
}

json_t *path_as_json(struct arena *arena, const char *path)
{
        return json_string(is_utf8(bytes_of(path)) && *path != '"' ? path : quoted_path(arena, "", path));
}
