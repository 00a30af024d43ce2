/* Drops from a stage the changes that apply has dealt with. */
#include "review/apply.h"

#include <stdio.h>

#include "base/path.h"
#include "base/tree.h"
#include "stage/bases.h"

static bool is_settled(const struct change *change)
{
        return change->hold != HOLD_UNSPOKEN && change->hold != HOLD_MASKED &&
               change->hold != HOLD_TOO_DEEP && !change->git_folder &&
               (change->is_chosen || !change->is_made) && !change->has_unsettled_child;
}

/* A folder goes in one step. If it hides the host's folder, half of it would look like removals. */
static int drop(struct overlay *overlay, const struct pair *pair, cloche_error *error)
{
        struct arena *arena = overlay->upper.arena;
        const char *rubbish = path_join(arena, overlay->layer->folder, "rubbish");
        scoped_fd int folder =
                tree_open_entry(&overlay->upper, tree_parent(arena, pair->path), O_PATH | O_DIRECTORY);
        const char *name = path_name(pair->path);

        if (!S_ISDIR(pair->type)
                    ? unlinkat(folder, name, 0) < 0
                    : remove_tree(AT_FDCWD, rubbish) < 0 || renameat(folder, name, AT_FDCWD, rubbish) < 0 ||
                              remove_tree(AT_FDCWD, rubbish) < 0)
                return fail_errno(error, "cannot remove %s/%.600s", overlay->upper.path, pair->path);
        return 0;
}

int prune(struct area *area, cloche_error *error)
{
        struct overlay *overlay = &area->overlay;

        for (size_t i = area->changes.count; i--;)
                if (area->changes.items[i].parent && !is_settled(&area->changes.items[i]))
                        area->changes.items[i].parent->has_unsettled_child = true;
        list_each (change, &area->changes) {
                struct pair *pair = change->pair;
                bool went_with_parent = change->parent && !change->parent->pair->base.is_known;

                if (went_with_parent || (is_settled(change) && !pair->is_covered)) {
                        if (!went_with_parent)
                                TRY(drop(overlay, pair, error));
                        pair->base.is_known = false;
                        if (pair->leak)
                                pair->leak->count = 0;
                } else if (change->is_chosen) {
                        TRY(facts_of(&overlay->lower, pair->path, &pair->lower, error));
                        TRY(base_take(overlay, pair, error));
                }
        }
        return bases_store(overlay, error);
}
