/* The rules that follow from a checkout's config or index, but hold for other paths. */
#pragma once

#include "lookout/sentry.h"

/* Makes read-only the hooks and included configs that the host's git obeys by now. Returns the configs and
 * other files that it has met. */
watched_list checkouts_protect_obeyed(struct sentry *sentry);

/* Whether a change of this path can make git run another file: it is a link in a folder of hooks. */
bool checkouts_has_linked_hook(struct sentry *sentry, const char *path);

/* Fails if git has come to track what --mask hides, where the worker can read the repository. */
int checkouts_check_history(struct sentry *sentry, cloche_error *error);
