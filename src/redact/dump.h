/* Reads hex that has spaces or colons between its bytes, as in "73 6b", "73:6B" and the rows of od, xxd,
 * hexdump and openssl. A row is groups of two, four or eight hex digits, or of six octal ones. One of some
 * length goes on in the next line, past a column of text and an offset. */
#pragma once

#include "redact/forms.h"
#include "redact/parts.h"

enum dump_phase {
        DUMP_OUTSIDE,
        DUMP_ROW,
        DUMP_COLUMN, /* the rest of a row's line, where the same bytes may stand as text */
        DUMP_MARGIN, /* the next line, before its first group */
};

/* What stands before a word. */
enum dump_lead {
        DUMP_LINE_START,
        DUMP_OFFSET, /* with the colon that xxd gives it */
        DUMP_INDENT, /* spaces after either, or after a bare offset, as dumps start their rows */
        DUMP_OTHER,
};

enum {
        HEX_GROUP_DIGITS = 4,
        OCTAL_DIGITS = 6,
        SHORTEST_OFFSET = 6,
        WIDEST_OFFSET = 12,
        GROUP_DIGITS = 8, /* at most */
        NOT_HEX = UINT8_MAX,
};

struct dump {
        enum dump_phase phase;
        enum dump_lead lead;
        uint8_t digits; /* of the current word, or NOT_HEX */
        uint8_t values[GROUP_DIGITS];
        uint64_t places[GROUP_DIGITS];
        size_t size;  /* of the row, in bytes */
        size_t gap;   /* the characters since its last group */
        size_t width; /* of that group, in bytes */
        bool is_continued, has_colon, has_long_groups, is_octal;
        bool may_be_swapped; /* only the layout tells which byte of a wide group comes first */
};

/* What one character brought. The group's digits stay in `values` and `places` until the next. */
struct dump_step {
        uint8_t size;    /* of the group that it ended, in bytes */
        bool breaks_off; /* no later byte follows the earlier ones */
};

struct dump_step dump_take_separator(struct dump *dump, char byte);
struct dump_step dump_take_within_rows(struct dump *dump, char byte, uint64_t place);

static inline bool dump_is_in_group(const struct dump *dump)
{
        return dump->digits && dump->digits <= GROUP_DIGITS;
}

static inline void dump_take_digit(struct dump *dump, char byte, uint64_t place)
{
        if (!is_hex_digit(byte)) {
                dump->digits = NOT_HEX;
        } else if (dump->digits < GROUP_DIGITS) {
                dump->values[dump->digits] = hex_value(byte);
                dump->places[dump->digits++] = place;
        } else {
                dump->digits = dump->digits < WIDEST_OFFSET ? dump->digits + 1 : NOT_HEX;
        }
}

/* The group that has just ended, as a number. */
uint32_t dump_value(const struct dump *dump, size_t size);

static inline size_t dump_group_digits(const struct dump *dump, size_t size)
{
        return dump->is_octal ? OCTAL_DIGITS : 2 * size;
}

/* Whether the current word, if it turns out to be a wide group, may have its low byte first. */
static inline bool dump_may_swap(const struct dump *dump)
{
        return dump->phase == DUMP_ROW ? dump->may_be_swapped : dump->lead == DUMP_INDENT;
}

static inline void dump_end_word(struct dump *dump, char byte)
{
        const bool is_offset = dump->digits >= SHORTEST_OFFSET && dump->digits != NOT_HEX;

        if (byte == ' ')
                dump->lead =
                        is_offset || (!dump->digits && dump->lead != DUMP_OTHER) ? DUMP_INDENT : DUMP_OTHER;
        else
                dump->lead = byte == '\n'               ? DUMP_LINE_START
                             : byte == ':' && is_offset ? DUMP_OFFSET
                                                        : DUMP_OTHER;
        dump->digits = 0;
}

/* Takes the visible byte at `place` in the stream. */
static inline struct dump_step dump_take(struct dump *dump, char byte, uint64_t place)
{
        if (dump->phase != DUMP_OUTSIDE)
                return dump_take_within_rows(dump, byte, place);
        if (is_alphanumeric(byte))
                dump_take_digit(dump, byte, place);
        else if (dump_is_in_group(dump))
                return dump_take_separator(dump, byte);
        else
                dump_end_word(dump, byte);
        return (struct dump_step){ 0 };
}
