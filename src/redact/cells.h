/* Reads the rows of `od -c` and `hexdump -c`, where each byte has a cell of four columns: "   a", "    " for
 * a space, "  \n" or " 303". A row goes on in the next line, past its offset.
 *
 * Indentation looks like such cells too. So only a few may lack a character until a row has had three, or two
 * and then an offset. That is what the sieve looks for. */
#pragma once

#include "redact/hex_list.h"

enum {
        CELL_PADDING = 3,
        LONGEST_OFFSET = 8,
        MOST_EARLY_BLANKS = 2,
};

struct cells {
        uint64_t place;     /* of the first column of the cell that is no space */
        uint8_t value;      /* of the cell so far */
        uint8_t column;     /* how many of its columns have come */
        uint8_t spaces;     /* in a row, up to CELL_PADDING */
        uint8_t margin;     /* the line feed and the digits since the latest cell */
        uint8_t blanks;     /* the cells without a character, before it is certain */
        uint8_t characters; /* the others, since the latest offset */
        bool is_open, is_certain;
};

enum list_step cells_take_within_rows(struct cells *cells, char byte, uint64_t place);

/* Whether some of a cell has come that is more than its padding. */
static inline bool cells_is_in_escape(const struct cells *cells)
{
        return cells->column && !cells->spaces;
}

/* To the sieve, a colon is the same as a space. */
static inline enum list_step cells_open(struct cells *cells, char byte, uint64_t place)
{
        if (cells->spaces < CELL_PADDING || byte <= ' ' || byte & 0x80) {
                cells->spaces = byte == ' ' ? cells->spaces + (cells->spaces < CELL_PADDING) : 0;
                return LIST_WAITS;
        }
        *cells = (struct cells){ .place = place,
                                 .value = (uint8_t)byte,
                                 .blanks = byte == ':',
                                 .is_open = true,
                                 .characters = byte != ':' };
        return LIST_STARTS_ANEW;
}

/* Takes the visible byte at `place` in the stream. */
static inline enum list_step cells_take(struct cells *cells, char byte, uint64_t place)
{
        return cells->is_open ? cells_take_within_rows(cells, byte, place) : cells_open(cells, byte, place);
}
