/* The canonical form of JSON that RFC 8785 defines. */
#pragma once

#include "base/json.h"

/* Every number counts as a double, so an integer above 2^53 is rounded: pass it as a string if each digit
 * matters. A NULL `value` counts as being out of memory. */
int json_write_canonical(const json_t *value, struct buffer *text, cloche_error *error);
