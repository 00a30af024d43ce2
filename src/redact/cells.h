/* Reads the rows of `od -c` and `hexdump -c`, where each printable character follows three spaces. A row goes
 * on in the next line, past its offset. */
#pragma once

#include "redact/hex_list.h"

enum {
        CELL_PADDING = 3,
        LONGEST_OFFSET = 8,
};

struct cells {
        uint8_t spaces;
        uint8_t margin; /* the line feed and the digits since the latest character */
        bool is_open;
};

/* Takes a visible byte. LIST_HAS_BYTE says that it stands for itself. */
static inline enum list_step cells_take(struct cells *cells, char byte)
{
        bool was_open = cells->is_open;

        if (byte == ' ' && cells->spaces < CELL_PADDING) {
                cells->spaces++;
                return LIST_WAITS;
        }
        if (cells->spaces == CELL_PADDING && byte > ' ' && !(byte & 0x80)) {
                *cells = (struct cells){ .is_open = true };
                return LIST_HAS_BYTE;
        }
        if (was_open && !cells->spaces &&
            (cells->margin ? is_hex_digit(byte) && cells->margin <= LONGEST_OFFSET : byte == '\n')) {
                cells->margin++;
                return LIST_WAITS;
        }
        *cells = (struct cells){ .spaces = byte == ' ' ? CELL_PADDING : 0 };
        return was_open ? LIST_BREAKS_OFF : LIST_WAITS;
}
