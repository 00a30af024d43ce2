#include "disguises.h"

#include "chance.h"

/* As od, xxd, hexdump and openssl lay it out, and in ways that mix theirs. */
static void append_dumped(struct buffer *text, struct bytes value)
{
        static const char *const row_ends[] = { "\n", "\n    ", "\r\n0000020 ", "  |a1 b2|\n00000010  ",
                                                "  \033[31mab12\n00000010: " };
        const char *separator = below(3) ? " " : ":", *row_end = row_ends[below(COUNT(row_ends))];
        size_t width = below(2) ? 16 : 4 + below(16), group = 1 + below(2), before = below(20);

        for (size_t i = 0, size = before + value.size + below(3); i < size; i++) {
                buffer_format(text, "%02x",
                              i - before < value.size ? (unsigned char)value.data[i - before]
                                                      : (unsigned)below(256));
                if ((i + 1) % width == 0)
                        buffer_format(text, "%s", row_end);
                else if ((i + 1) % group == 0)
                        buffer_format(text, "%s%s", separator,
                                      i % width == 7 && group == 1 && below(2) ? " " : "");
        }
}

/* As plain od and hexdump lay it out. */
static void append_swapped(struct buffer *text, struct bytes value)
{
        bool is_octal = below(2), has_offsets = below(4);
        size_t before = below(20), word = 0;

        for (size_t i = 0, size = before + value.size + 1 + below(3); i < size; i++) {
                word = word >> 8 |
                       (i - before < value.size ? (unsigned char)value.data[i - before] : below(256)) << 8;
                if (i % 16 == 0)
                        buffer_format(text, has_offsets ? "\n%07zx" : "\n", i);
                if (i % 2)
                        buffer_format(text, is_octal ? " %06zo" : " %04zx", word);
        }
}

/* As od -tx4 and xxd -e lay it out. */
static void append_long_groups(struct buffer *text, struct bytes value)
{
        static const char *const margins[] = { "\n", "\n0000020", "  ab12 text\n00000010:" };
        const char *margin = margins[below(COUNT(margins))];
        const size_t before = below(20), size = before + value.size + below(3);
        size_t word = 0;

        for (size_t i = 0; i < size; i++) {
                word |= (i - before < value.size ? (unsigned char)value.data[i - before] : below(256))
                        << 8 * (i % 4);
                if (i % 16 == 0)
                        buffer_format(text, "%s", margin);
                if (i % 4 == 3 || i + 1 == size) {
                        buffer_format(text, " %8.*zx", (int)(2 * (i % 4 + 1)), word);
                        word = 0;
                }
        }
        buffer_format(text, "%*s", (int)below(12), "");
}

static void append_listed(struct buffer *text, struct bytes value)
{
        static const char *const joints[] = { "-", ", 0x", "\\x", "%", "', '0X", "\033[m," };
        const char *joint = joints[below(COUNT(joints))];

        for (size_t i = 0, rate = 1 + below(30); i < value.size; i++) {
                if (!below(rate))
                        buffer_format(text, ",\n%*s", (int)below(24), "");
                buffer_format(text, "%s%02X", joint, (unsigned char)value.data[i]);
        }
}

static void append_spread(struct buffer *text, struct bytes value)
{
        for (size_t i = 0, before = below(16); i < value.size; i++) {
                const unsigned char byte = (unsigned char)value.data[i];

                buffer_format(text, "%s", (before + i) % 16 ? "" : "\n0000020");
                if (byte == '\n' || byte == '\r')
                        buffer_format(text, "  \\%c", byte == '\n' ? 'n' : 'r');
                else
                        buffer_format(text, byte >= ' ' && byte <= '~' ? "   %c" : " %03o", byte);
        }
        buffer_format(text, "\n0000040");
}

void append_disguised(struct buffer *text, const struct matcher *matcher)
{
        static const char *const noise[] = { "\n",           "\r\n",  "\r",  "\033[01;31m\033[K",
                                             "\033(B\033[m", "\033[", "\n\n" };
        enum view view = (enum view)below(VIEW_COUNT);
        struct patterns patterns = matcher->entrances[view].patterns;
        char room[LONGEST_PATTERN + 1];

        if (!patterns.count)
                return;
        struct pattern pattern = patterns.items[below(patterns.count)];
        pattern_write(&pattern, patterns.parts, room, LONGEST_PATTERN);
        if (view == VIEW_DECODED)
                return append_dumped(text, (struct bytes){ room, pattern.size });
        if (view == VIEW_SWAPPED)
                return (below(2) ? append_swapped : append_long_groups)(text,
                                                                        (struct bytes){ room, pattern.size });
        if (view == VIEW_CELLS)
                return append_spread(text, (struct bytes){ room, pattern.size });
        if (view == VIEW_LISTED)
                return append_listed(text, (struct bytes){ room, pattern.size });
        if (pattern.beginning && below(2)) {
                size_t start = below(pattern.size);

                return buffer_append(text, room + start, pattern.size - start);
        }
        if (!below(3)) {
                /* A line of about a usual width, which ends in the pattern's first bytes. */
                size_t head = 1 + below(MIN(4, pattern.size));

                buffer_format(text, "\n");
                append_random(text, below(2) ? "0f" : "0z", 60 + 4 * below(6) - head);
                buffer_append(text, room, head);
                buffer_format(text, "\n");
                buffer_append(text, room + head, pattern.size - head);
                return;
        }
        for (size_t i = 0, size = below(4) ? pattern.size : below(pattern.size), rate = 3 + below(200);
             i < size; i++) {
                if (!below(rate))
                        buffer_format(text, "%s", noise[below(COUNT(noise))]);
                buffer_append(text, &room[i], 1);
        }
}
