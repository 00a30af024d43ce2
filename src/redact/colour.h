/* Tells colour sequences from text: ESC [ parameters m, ESC [ parameters K, and ESC ( B.
 *
 * Each byte is judged as it comes, so that nothing waits for a sequence's end. Of any other sequence, the
 * start is thus taken for colour and the rest for text. The kernels apply the same rule to 64 bytes at once.
 */
#pragma once

#include <stdbool.h>

#define ESCAPE '\033'

enum colour_state {
        IN_TEXT,
        AFTER_ESCAPE,
        IN_PARAMETERS,
        AFTER_PARENTHESIS,
};

static inline bool is_colour_parameter(char byte)
{
        return byte >= '0' && byte <= ';';
}

/* Whether `byte` is text. A carriage return is not, so that any number of them may precede a line feed. */
static inline bool is_visible(enum colour_state *state, char byte)
{
        enum colour_state before = *state;

        *state = byte == ESCAPE ? AFTER_ESCAPE : IN_TEXT;
        if (byte == ESCAPE || byte == '\r')
                return false;
        if (before == IN_TEXT)
                return true;
        if (before == AFTER_PARENTHESIS)
                return byte != 'B';
        if (before == AFTER_ESCAPE ? byte == '[' : is_colour_parameter(byte))
                *state = IN_PARAMETERS;
        else if (before == IN_PARAMETERS)
                return byte != 'm' && byte != 'K';
        else if (byte == '(')
                *state = AFTER_PARENTHESIS;
        return *state == IN_TEXT;
}

/* After any other byte the state is IN_TEXT, whatever came before. */
static inline bool may_lead_colour(char byte)
{
        return byte == ESCAPE || byte == '[' || byte == '(' || is_colour_parameter(byte);
}
