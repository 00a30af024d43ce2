/* Judges one file of a running sandbox with the steps that judged it, or would have, when the plan was made.
 */
#pragma once

#include "plan/plan.h"

struct judgement {
        const char *content; /* what the worker is to read: "" for a mask, or NULL for the file itself */
        watched_list named;  /* the other files that it names, such as a config's includes */
};

/* `canonical` is where the file's path leads. A failure is remembered in the arena. */
struct judgement judge_again(const struct plan *plan, struct arena *arena, const struct watched_file *file,
                             const char *canonical);

/* Whether the plan masks or filters this very path. */
bool plan_hides(const struct plan *plan, const char *canonical);
