/* Chooses the changes that the user's paths ask for, with the folders that they need. */
#include "review/review.h"

bool review_names(const struct review *review, const char *path)
{
        return sorted_has(&review->paths, path);
}

bool review_wants(const struct review *review, const char *path)
{
        while (*path && !review_names(review, path))
                path = tree_parent(review->arena, path);
        return *path || !review->paths.count || review_names(review, "");
}

static bool is_let_through(const struct change *change)
{
        return change->hold == HOLD_NONE || (change->hold == HOLD_IGNORED && change->is_in_named_ignored) ||
               (change->hold == HOLD_SECRET && change->is_named && !change->pair->leak->is_in_name);
}

static void choose_by_path(const struct review *review, struct change *change)
{
        const struct change *parent = change->parent;

        change->is_named = review_names(review, change->pair->path);
        change->is_wanted = change->is_named || (parent ? parent->is_wanted : review_wants(review, ""));
        /* Naming src does not name src/main.o, but naming build names all in it. */
        change->is_in_named_ignored =
                (change->is_named && change->is_ignored) || (parent && parent->is_in_named_ignored);
        change->is_chosen = change->is_made && change->is_wanted && is_let_through(change);
}

static void settle_folder(struct change *change)
{
        const struct pair *pair = change->pair;

        if (S_ISDIR(pair->type) && !S_ISDIR(pair->lower.mode) && change->has_chosen_child) {
                if (!change->is_made && pair->lower.mode)
                        change->conflict = "the host replaced this folder";
                change->is_chosen = true;
        }
        if (change->is_chosen && !S_ISDIR(pair->type) && change->keeps_child) {
                if (pair->type)
                        change->conflict = "the folder that it replaces holds files that are left out";
                else
                        change->is_chosen = false;
        }
}

/* A path that is only on the host may have been applied before. */
static int check_paths(struct review *review, cloche_error *error)
{
        struct overlay *overlay = &review->areas.items->overlay;
        struct facts facts;

        list_each (path, &review->paths) {
                TRY(facts_of(&overlay->lower, *path, &facts, error));
                if (!facts.mode && !overlay_pair(overlay, *path) && !review->stage.is_applying)
                        return fail(error, "neither the stage %s nor its workspace has %s",
                                    review->stage.name, *path);
        }
        return 0;
}

int choose_changes(struct review *review, cloche_error *error)
{
        struct area *area = review->areas.items;

        TRY(check_paths(review, error));
        list_each (change, &area->changes)
                choose_by_path(review, change);
        for (size_t i = area->changes.count; i--;) {
                struct change *change = &area->changes.items[i];

                settle_folder(change);
                if (change->parent) {
                        change->parent->has_chosen_child |= change->is_chosen;
                        change->parent->keeps_child |= !change->is_chosen && change->pair->lower.mode;
                }
        }
        list_each (change, &area->changes)
                if (change->is_chosen && change->conflict)
                        list_add(review->arena, &review->conflicts,
                                 (struct conflict){ change->pair->path, change->conflict });
        return 0;
}
