/* The canonical form of JSON that RFC 8785 defines. */
#pragma once

#include "base/json.h"

int json_write_canonical(const json_t *value, struct buffer *text, cloche_error *error);
