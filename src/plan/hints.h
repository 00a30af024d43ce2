/* The one line that follows a failed worker. It says only what the plan knows; `cloche explain` finds out the
 * rest. */
#pragma once

#include "plan/plan.h"

/* The line lives in `arena`. NULL if there is nothing to say. */
const char *hint_at_end(const struct plan *plan, struct arena *arena, const cloche_result *result);
