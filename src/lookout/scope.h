/* The places at which only the host can have changed a file.
 *
 * Linux tells no ordinary user who wrote a file, and a build must be able to use a .env that it has made. So
 * the lookout leaves alone whatever the worker may write. In a stage, its writes never reach the host's
 * files. Paths are canonical, and a failure is remembered in the arena. */
#pragma once

#include "plan/plan.h"

bool grants_a_folder(const struct plan *plan);

bool scope_has_file(const struct plan *plan, struct arena *arena, const char *path);

/* Whether the worker can write none of the host's files. */
bool scope_is_everything(const struct plan *plan);

/* Whether the sandbox shows such places in or below this folder. */
bool scope_enters(const struct plan *plan, struct arena *arena, const char *folder);

/* Whether it is a link, such as .env, for whose sake the plan hides another path. */
bool is_masked_link(const struct plan *plan, const struct watched_file *file);

/* Whether the plan's watchlist has nothing there. */
bool scope_is_empty(const struct plan *plan, struct arena *arena);

/* Whether the host could give a worker a hard link to what the cover hides. */
bool may_get_twins(const struct plan *plan, const struct cover *cover);

/* The outermost that holds the path, which no worker can move; or NULL. */
const char *writable_grant_of(const struct plan *plan, const char *path);

/* Where this rule shows the host's path to the worker, or NULL. */
const char *target_under(const struct plan *plan, struct arena *arena, const struct rule *rule,
                         const char *path);
