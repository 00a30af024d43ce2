#include "redact/dump.h"

enum {
        /* A shorter row holds no part, and is no row of a dump. */
        SHORTEST_ROW = SHORTEST_PART,
        /* hexdump puts a second space after this many bytes. */
        HALF_ROW = 8,
        FULL_ROW = 16,
        LONG_GROUP = GROUP_DIGITS / 2,
        /* What may stand between two rows: padding, a column of text, and an offset. */
        WIDEST_GAP = 100,
};

static struct dump_step break_off(struct dump *dump, struct dump_step step)
{
        dump->phase = DUMP_OUTSIDE;
        step.breaks_off = true;
        return step;
}

static bool follows_long_group(const struct dump *dump)
{
        return dump->phase != DUMP_OUTSIDE && dump->width == LONG_GROUP;
}

/* A lone long group may have been an indented offset, which is no part of its row. */
static bool may_follow_offset(const struct dump *dump)
{
        return dump->phase == DUMP_ROW && dump->size == LONG_GROUP && dump->width == LONG_GROUP;
}

static void add_group(struct dump *dump, size_t size, bool is_octal)
{
        dump->may_be_swapped = (size > 1 || follows_long_group(dump)) && dump_may_swap(dump);
        if (dump->phase != DUMP_ROW) {
                dump->is_continued = dump->phase == DUMP_MARGIN;
                dump->size = 0;
                dump->has_colon = false;
        } else if (size < LONG_GROUP && may_follow_offset(dump)) {
                dump->size = 0;
        }
        dump->has_long_groups = size == LONG_GROUP || (dump->size && dump->has_long_groups);
        dump->phase = DUMP_ROW;
        dump->size += size;
        dump->width = size;
        dump->is_octal = is_octal;
        dump->gap = 0;
}

/* An offset may have as many digits, but starts its line. */
static bool is_octal_group(const struct dump *dump)
{
        if (dump->digits != OCTAL_DIGITS || !dump_may_swap(dump) ||
            (dump->phase != DUMP_OUTSIDE && !dump->is_octal && !may_follow_offset(dump)))
                return false;
        for (size_t digit = 0; digit < OCTAL_DIGITS; digit++)
                if (dump->values[digit] > (digit ? 7 : 1))
                        return false;
        return true;
}

/* An indented offset looks like a long group too, unless it has a colon or the row before had none. */
static bool may_be_long_group(const struct dump *dump, char separator)
{
        if (dump->phase == DUMP_ROW)
                return dump->width == LONG_GROUP;
        return dump->lead == DUMP_INDENT && separator != ':' &&
               (dump->phase == DUMP_OUTSIDE || dump->has_long_groups);
}

/* After long groups, xxd may end with one of three bytes. */
static bool is_hex_group(const struct dump *dump, char separator)
{
        if (dump->digits == 2 || dump->digits == HEX_GROUP_DIGITS)
                return true;
        if (!may_be_long_group(dump, separator))
                return false;
        return dump->digits == GROUP_DIGITS || (dump->digits == GROUP_DIGITS - 2 && follows_long_group(dump));
}

uint32_t dump_value(const struct dump *dump, size_t size)
{
        uint32_t value = 0;

        for (size_t digit = 0; digit < dump_group_digits(dump, size); digit++)
                value = value << (dump->is_octal ? 3 : 4) | dump->values[digit];
        return value;
}

/* After a group comes one separator, or the line's end, or the wider space before a column. */
static struct dump_step take_in_row(struct dump *dump, char byte, struct dump_step step)
{
        bool is_long = dump->size >= SHORTEST_ROW;

        if (byte == '\n' && is_long) {
                dump->phase = DUMP_MARGIN;
                return step;
        }
        if (byte != ' ' && byte != ':')
                return break_off(dump, step);
        dump->has_colon |= byte == ':';
        if (++dump->gap == 1 || (dump->gap == 2 && dump->size == HALF_ROW && dump->width == 1))
                return step;
        /* xxd -e pads its last group on the left. */
        if (dump->width == LONG_GROUP && dump->size % FULL_ROW && dump->gap < GROUP_DIGITS)
                return step;
        if (dump->has_colon || !(is_long || dump->is_continued))
                return break_off(dump, step);
        dump->phase = DUMP_COLUMN;
        return step;
}

struct dump_step dump_take_separator(struct dump *dump, char byte)
{
        struct dump_step step = { 0 };
        uint8_t digits = dump->digits;
        bool is_offset = dump->phase == DUMP_MARGIN && digits > HEX_GROUP_DIGITS && digits != NOT_HEX;

        if (is_octal_group(dump))
                add_group(dump, step.size = 2, true);
        else if (is_hex_group(dump, byte))
                add_group(dump, step.size = digits / 2, false);
        dump_end_word(dump, byte);
        if (digits && !step.size && !is_offset)
                return break_off(dump, step);
        if (dump->phase == DUMP_ROW)
                return take_in_row(dump, byte, step);
        return byte == ' ' || byte == ':' || byte == '\t' ? step : break_off(dump, step);
}

struct dump_step dump_take_within_rows(struct dump *dump, char byte, uint64_t place)
{
        struct dump_step nothing = { 0 };

        if (dump->phase != DUMP_ROW && ++dump->gap > WIDEST_GAP) {
                dump->digits = is_alphanumeric(byte) ? NOT_HEX : 0;
                dump->lead = byte == '\n' ? DUMP_LINE_START : DUMP_OTHER;
                return break_off(dump, nothing);
        }
        if (dump->phase == DUMP_COLUMN) {
                dump->lead = DUMP_LINE_START;
                if (byte == '\n' && dump->size < SHORTEST_ROW)
                        return break_off(dump, nothing);
                dump->phase = byte == '\n' ? DUMP_MARGIN : DUMP_COLUMN;
                return nothing;
        }
        if (!is_alphanumeric(byte))
                return dump_take_separator(dump, byte);
        dump_take_digit(dump, byte, place);
        bool may_be_offset = dump->phase == DUMP_MARGIN && dump->digits != NOT_HEX;
        return dump_is_in_group(dump) || may_be_offset ? nothing : break_off(dump, nothing);
}
