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

struct obeyed {
        string_list paths;        /* canonical; they are to be read-only */
        string_list hook_folders; /* a new link in one would add to those */
        watched_list files;       /* the configs, and what they name */
};

/* Finds what git takes commands from in these checkouts, and creates what is missing of it as reserve_path
 * does. Fails if the worker could replace a link on the way. */
int find_obeyed_again(const struct plan *plan, struct arena *arena, const string_list *checkouts,
                      struct obeyed *obeyed, cloche_error *error);

/* The repositories that track what one of the watchlist's masks hides, unless --read names them. */
string_list repositories_to_hide(const struct plan *plan, struct arena *arena, const struct mask *mask);

/* Whether the plan masks or filters this very path. */
bool plan_hides(const struct plan *plan, const char *canonical);
