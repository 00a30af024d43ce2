/* Collects a view's watchlist. */
#pragma once

#include "plan/planner.h"

void watchlist_add(struct view *view, struct watched_file file);

/* For what a later launch would obey, unless --write names it or no grant shows it. */
void watchlist_add_own_file(struct view *view, const char *path, mode_t type);

/* Does nothing if no grant can show a match. `folder` need not exist. */
void watchlist_add_glob(struct view *view, const char *folder, const char *pattern);

/* For a mask that git may come to track. It is spelled with the host's path. */
void watchlist_add_mask(struct view *view, const struct mask *mask);

/* Once the grants and covers are complete. */
struct watchlist watchlist_finish(struct planner *planner);
