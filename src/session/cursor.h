/* Finds tokens in JSON text that is known to be valid. Each call must ask for the kind that comes next,
 * though brackets may be passed over. */
#pragma once

#include "base/text.h"

struct cursor {
        const char *at, *end;
};

/* With its quotes. */
struct bytes next_string(struct cursor *cursor);
struct bytes next_number(struct cursor *cursor, bool *has_exponent);
const char *next_bracket(struct cursor *cursor);

/* Whether a number without an exponent is an integer that does not fit 64 bits with a sign. */
bool is_large_integer(struct bytes token);
