/* Guesses at what a launch lacks, for the user who wonders why it acts unlike the same command outside. */
#pragma once

#include "plan/plan.h"

/* What a hint needs once the spec is gone. */
struct hints {
        const char *command; /* the start of the arguments, one a line */
};

/* Each gives a line that lives in the plan's arena, or NULL. */
const char *hint_at_start(struct plan *plan, struct hints *hints);
const char *hint_at_end(struct plan *plan, const struct hints *hints, int exit_code);
