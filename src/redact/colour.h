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

        *state = IN_TEXT;
        if (byte == ESCAPE)
                *state = AFTER_ESCAPE;
        else if (before == IN_TEXT)
                return byte != '\r';
        else if (before == AFTER_ESCAPE && byte == '(')
                *state = AFTER_PARENTHESIS;
        else if (before == AFTER_ESCAPE ? byte == '[' : before == IN_PARAMETERS && is_colour_parameter(byte))
                *state = IN_PARAMETERS;
        else if (before == IN_PARAMETERS ? byte != 'm' && byte != 'K' : before == AFTER_ESCAPE || byte != 'B')
                return byte != '\r';
        return false;
}

/* After any other byte the state is IN_TEXT, whatever came before. */
static inline bool may_lead_colour(char byte)
{
        return byte == ESCAPE || byte == '[' || byte == '(' || is_colour_parameter(byte);
}
