/* Compares each path three ways: the stage's file, the host's, and the base from which both started. */
#include "review/review.h"

#include "stage/bases.h"

enum {
        READ_SIZE = 64 * 1024,
};

static int files_differ(struct overlay *overlay, const char *path, bool *differ, cloche_error *error)
{
        static char ours[READ_SIZE], theirs[READ_SIZE];
        scoped_fd int upper = tree_open_entry(&overlay->upper, path, O_RDONLY);
        scoped_fd int lower = tree_open_entry(&overlay->lower, path, O_RDONLY);

        for (ssize_t size = READ_SIZE, other; size == READ_SIZE && !*differ;) {
                if (upper < 0 || lower < 0 || (size = read(upper, ours, READ_SIZE)) < 0 ||
                    (other = read(lower, theirs, READ_SIZE)) < 0)
                        return tree_fail(upper < 0 ? &overlay->upper : &overlay->lower, path, error);
                *differ = size != other || memcmp(ours, theirs, (size_t)size) != 0;
        }
        return 0;
}

static int compare_content(struct overlay *overlay, struct change *change, cloche_error *error)
{
        const struct pair *pair = change->pair;
        const char *ours, *theirs;

        change->has_other_content = pair->type != (pair->lower.mode & S_IFMT) ||
                                    (is_file_or_link(pair->type) && change->upper.size != pair->lower.size);
        if (change->has_other_content || !is_file_or_link(pair->type))
                return 0;
        if (S_ISREG(pair->type))
                return files_differ(overlay, pair->path, &change->has_other_content, error);
        if (tree_read_link(&overlay->upper, pair->path, &ours) < 0 ||
            tree_read_link(&overlay->lower, pair->path, &theirs) < 0)
                return tree_fail(&overlay->lower, pair->path, error);
        change->has_other_content = !same(ours, theirs);
        return 0;
}

static int find_whether_made(struct overlay *overlay, struct change *change, cloche_error *error)
{
        const struct pair *pair = change->pair;
        bool both_made_folder = S_ISDIR(pair->type) && S_ISDIR(pair->lower.mode) && !pair->base.mode;
        /* What the host put into a folder that the worker removed would go with the folder. */
        bool goes_with_parent = !pair->type && pair->parent && !S_ISDIR(pair->parent->type);
        bool is_as_before = false;

        TRY(compare_content(overlay, change, error));
        if (both_made_folder || (!change->has_other_content &&
                                 permissions_of(change->upper.mode) == permissions_of(pair->lower.mode)))
                return 0;
        if (!goes_with_parent)
                TRY(base_matches(pair, &overlay->upper, &change->upper, &is_as_before, error));
        change->is_made = !is_as_before;
        return 0;
}

static int find_conflict(struct overlay *overlay, struct change *change, cloche_error *error)
{
        const struct pair *pair = change->pair;
        /* The entries of a folder have conflicts of their own. */
        bool folder_goes = S_ISDIR(pair->base.mode) && S_ISDIR(pair->lower.mode) && !S_ISDIR(pair->type);
        bool folder_comes = S_ISDIR(pair->type) && !pair->lower.mode;
        bool is_as_before;

        if (folder_goes || folder_comes)
                return 0;
        TRY(base_matches(pair, &overlay->lower, &pair->lower, &is_as_before, error));
        if (!is_as_before)
                change->conflict = !pair->lower.mode ? "the host removed it"
                                   : pair->base.mode ? "the host changed it too"
                                                     : "the host created it meanwhile";
        return 0;
}

/* Git writes a file anew for each checkout, stash or rebase, and a worker's umask then closes it to the group
 * and to others. Nobody meant that change. A chmod differs, since it makes the overlay copy the host's file.
 */
static void undo_umask(struct review *review, struct area *area, struct change *change)
{
        const mode_t old = change->pair->base.mode, new = change->upper.mode;
        const bool is_as_created =
                (S_ISREG(new) || S_ISDIR(new)) && (permissions_of(new) | S_IXUSR) == S_IRWXU;
        mode_t shared = old & (S_IRWXG | S_IRWXO);

        if (change->hold != HOLD_NONE || !is_as_created || !shared || (old & S_IFMT) != (new &S_IFMT) ||
            overlay_copied(&area->overlay, change->pair->path) || !is_tracked(review, area, change))
                return;
        /* If the owner's right to run it has changed, so does that of all who may read it. */
        if ((old ^ new) & S_IXUSR)
                shared = new &S_IXUSR ? shared | (shared & (S_IRGRP | S_IROTH)) >> 2
                                      : shared & ~(mode_t)(S_IXGRP | S_IXOTH);
        change->upper.mode |= shared;
}

static int compare(struct review *review, struct area *area, struct change *change, cloche_error *error)
{
        struct overlay *overlay = &area->overlay;

        if (change->hold == HOLD_UNSPOKEN)
                return 0;
        /* The host's file must not even be read. */
        if (change->hold == HOLD_MASKED) {
                change->is_made = !S_ISDIR(change->pair->type);
                return 0;
        }
        if (change->pair->type)
                TRY(facts_of(&overlay->upper, change->pair->path, &change->upper, error));
        /* A worker that still runs may have replaced it since it was listed. */
        change->pair->type = S_ISCHR(change->upper.mode) ? 0 : change->upper.mode & S_IFMT;
        undo_umask(review, area, change);
        TRY(find_whether_made(overlay, change, error));
        return change->is_made ? find_conflict(overlay, change, error) : 0;
}

int find_changes(struct review *review, struct area *area, cloche_error *error)
{
        struct overlay *overlay = &area->overlay;

        TRY(overlay_list(overlay, error));
        TRY(bases_load(overlay, error));
        list_reserve(review->arena, &area->changes, overlay->pairs.count);
        TRY(arena_check(review->arena, 0, error));
        list_each (pair, &overlay->pairs) {
                struct change *change = &area->changes.items[area->changes.count++];

                change->pair = pair;
                change->parent =
                        pair->parent ? &area->changes.items[pair->parent - overlay->pairs.items] : NULL;
                change->hold = judge_hold(review, area, change);
                TRY(compare(review, area, change, error));
        }
        return 0;
}
