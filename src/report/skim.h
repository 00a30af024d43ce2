/* Parses a result without the description of its launch. That is nine tenths of the text, a report does not
 * show it, and parsing it would take most of the report's time. */
#pragma once

#include "base/json.h"

/* As json_parse, but the bulky members may be left out, and are then checked only for their brackets. */
int parse_result(struct bytes text, const char *name, json_t **result, cloche_error *error);
