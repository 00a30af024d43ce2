/* Reads bytes that are written as two hex digits each, with punctuation between them: "73-6b", "0x73, 0x6b",
 * "\x73\x6b", "%73%6b" and their like. A list goes on in the next line if its own ends in a joining mark. */
#pragma once

#include "base/span.h"
#include "redact/forms.h"

enum {
        /* Room for a comma, a line break, its indentation and "0x". */
        WIDEST_LIST_GAP = 24,
        IN_OTHER_WORD = 3,
};

struct hex_list {
        uint64_t place; /* of the latest byte's first digit */
        uint8_t value;
        uint8_t digits; /* of the current word, or IN_OTHER_WORD */
        uint8_t room;   /* for more between the latest byte and the next; 0 outside of a list */
        char before;
};

enum list_step {
        LIST_WAITS,
        LIST_HAS_BYTE,
        LIST_BREAKS_OFF,  /* no later byte follows the earlier ones */
        LIST_STARTS_ANEW, /* the same, and then it has a byte */
};

static inline enum list_step hex_list_break_off(struct hex_list *list, uint8_t digits)
{
        bool was_open = list->room;

        list->room = 0;
        list->digits = digits;
        return was_open ? LIST_BREAKS_OFF : LIST_WAITS;
}

static inline enum list_step hex_list_take_digit(struct hex_list *list, char byte, uint64_t place)
{
        if (list->digits >= 2)
                return hex_list_break_off(list, IN_OTHER_WORD);
        if (++list->digits == 1) {
                list->value = hex_value(byte);
                list->place = place;
                return LIST_WAITS;
        }
        list->value = (uint8_t)(list->value << 4 | hex_value(byte));
        list->room = WIDEST_LIST_GAP + 1;
        return LIST_HAS_BYTE;
}

/* Takes the visible byte at `place` in the stream. */
static inline enum list_step hex_list_take(struct hex_list *list, char byte, uint64_t place)
{
        char before = list->before;

        list->before = byte;
        if (is_hex_digit(byte))
                return hex_list_take_digit(list, byte, place);

        bool is_prefix = (byte | 0x20) == 'x' && (!list->digits || (list->digits == 1 && before == '0'));
        if ((is_letter(byte) && !is_prefix) || byte & 0x80)
                return hex_list_break_off(list, IN_OTHER_WORD);
        if (list->room <= 1 || (list->digits == 1 && !is_prefix) ||
            (byte == '\n' && !is_one_of(before, ",-+\\\"'")))
                return hex_list_break_off(list, 0);
        list->room--;
        list->digits = 0;
        return LIST_WAITS;
}
