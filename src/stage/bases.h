/* What the host had at each path that a worker changed, which tells the worker's changes from the host's.
 *
 * A launch takes no snapshot. When it ends, the host's files at the changed paths are noted; one whose ctime
 * is older than the launch is what the worker saw. A file that the host removed has no ctime, and one in a
 * folder that the host renamed keeps its own. The census tells of those, and where it cannot, the host is
 * taken to have made the change. */
#pragma once

#include "stage/overlay.h"

int census_store(struct stage *stage, struct bytes text, cloche_error *error);
void census_remove(struct stage *stage);

/* Gives each pair its base: the stored one, or else what the host has now. */
int bases_load(struct overlay *overlay, cloche_error *error);

/* Stores those that are known. */
int bases_store(struct overlay *overlay, cloche_error *error);

/* Makes what the host has now the pair's base. */
int base_take(struct overlay *overlay, struct pair *pair, cloche_error *error);

/* Whether one of the two trees has the base's content at the pair's path, and its mode. */
int base_matches(const struct pair *pair, struct tree *tree, const struct facts *facts, bool *matches,
                 cloche_error *error);
