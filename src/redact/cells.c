#include "redact/cells.h"

enum {
        TELLING_CHARACTERS = 3,
        SHORTEST_OFFSET_DIGITS = 4,
};

static enum list_step break_off(struct cells *cells, char byte, uint64_t place)
{
        *cells = (struct cells){ .spaces = cells->spaces };
        return cells_open(cells, byte, place) == LIST_STARTS_ANEW ? LIST_STARTS_ANEW : LIST_BREAKS_OFF;
}

static bool is_octal_digit(char byte)
{
        return byte >= '0' && byte <= '7';
}

/* Adds a column to the cell's value, if a cell may have it there. */
static bool take_column(struct cells *cells, char byte, uint64_t place)
{
        static const char letters[] = "0abfnrtv", controls[] = "\0\a\b\f\n\r\t\v";

        if (!cells_is_in_escape(cells)) {
                cells->place = place;
                cells->value = (uint8_t)(cells->column == 1 ? byte - '0' : byte);
                return byte == ' ' || (cells->column == 1 && byte >= '0' && byte <= '3') ||
                       (cells->column == 2 && byte == '\\') ||
                       (cells->column == 3 && byte > ' ' && !(byte & 0x80));
        }
        if (cells->value != '\\') {
                cells->value = (uint8_t)(cells->value << 3 | (byte & 7));
                return is_octal_digit(byte);
        }
        const char *letter = byte ? strchr(letters, byte) : NULL;
        cells->value = (uint8_t)(letter ? controls[letter - letters] : 0);
        return letter;
}

static bool is_in_margin(const struct cells *cells, char byte)
{
        if (cells->column)
                return false;
        return cells->margin ? is_hex_digit(byte) && cells->margin <= LONGEST_OFFSET : byte == '\n';
}

enum list_step cells_take_within_rows(struct cells *cells, char byte, uint64_t place)
{
        if (is_in_margin(cells, byte)) {
                cells->is_certain |= ++cells->margin > SHORTEST_OFFSET_DIGITS &&
                                     cells->characters == TELLING_CHARACTERS - 1;
                cells->spaces = 0;
                return LIST_WAITS;
        }
        const bool is_character =
                cells->column == CELL_PADDING && !cells_is_in_escape(cells) && byte != ' ' && byte != ':';
        if (!take_column(cells, byte, place))
                return break_off(cells, byte, place);
        if (cells->column < CELL_PADDING) {
                cells->spaces = byte == ' ' ? cells->spaces + (cells->spaces < CELL_PADDING) : 0;
                cells->column++;
                return LIST_WAITS;
        }
        if (!is_character && !cells->is_certain && ++cells->blanks > MOST_EARLY_BLANKS)
                return break_off(cells, byte, place);
        if (cells->margin > 1)
                cells->characters = 0;
        cells->characters += is_character;
        cells->is_certain |= cells->characters == TELLING_CHARACTERS;
        cells->spaces = byte == ' ' ? CELL_PADDING : 0;
        cells->column = cells->margin = 0;
        return LIST_HAS_BYTE;
}
