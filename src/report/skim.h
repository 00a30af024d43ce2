/* Nine tenths of a result describe its launch, which a report does not show. Parsing them would be most of
 * the report's time. */
#pragma once

#include "base/json.h"

/* As json_parse, but the bulky members may be left out, and are then checked only for their brackets. */
int parse_result(struct bytes text, const char *name, json_t **result, cloche_error *error);
