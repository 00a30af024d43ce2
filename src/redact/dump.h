/* Reads hex that has spaces or colons between its bytes, as in "73 6b", "73:6B" and the rows of od, xxd,
 * hexdump and openssl. A row is groups of two or four digits. One of some length goes on in the next line,
 * past a column of text and an offset. */
#pragma once

#include "redact/forms.h"
#include "redact/parts.h"

enum dump_phase {
        DUMP_OUTSIDE,
        DUMP_ROW,
        DUMP_COLUMN, /* the rest of a row's line, where the same bytes may stand as text */
        DUMP_MARGIN, /* the next line, before its first group */
};

enum {
        GROUP_DIGITS = 4,
        NOT_HEX = UINT8_MAX,
};

struct dump {
        enum dump_phase phase;
        uint8_t digits; /* of the current word; one above GROUP_DIGITS for any more, or NOT_HEX */
        uint8_t values[GROUP_DIGITS];
        uint64_t places[GROUP_DIGITS];
        size_t size; /* of the row, in bytes */
        size_t gap;  /* the characters since its last group */
        bool is_continued, has_colon, has_wide_groups;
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
                dump->values[dump->digits] = (uint8_t)((byte & 15) + (is_digit(byte) ? 0 : 9));
                dump->places[dump->digits++] = place;
        } else if (dump->digits == GROUP_DIGITS) {
                dump->digits++;
        }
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
                dump->digits = 0;
        return (struct dump_step){ 0 };
}
