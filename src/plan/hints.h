/* Guesses at what a launch lacks, for the user who wonders why it acts unlike the same command outside. */
#pragma once

#include "plan/plan.h"

/* Each gives a line that lives in `arena`, or NULL. */
const char *hint_at_start(const struct plan *plan, struct arena *arena);
const char *hint_at_end(const struct plan *plan, struct arena *arena, int exit_code);
