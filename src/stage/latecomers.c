#include "stage/latecomers.h"

#include "base/path.h"
#include "plan/survey/census.h"
#include "stage/overlay.h"
#include "stage/stage.h"

/* Paths are those of a tree. */
struct latecomers {
        struct stage *stage;
        const struct staging *staging;
        const layer_list *layers;
        struct arena arena;
        struct arena round; /* released before each question */
        struct tree shown, upper, lower;
        census census; /* read when it is first needed */
        string_list hidden;
        size_t noted; /* how many of those the stage's description has */
};

static int open_parent(struct tree *tree, const char *path)
{
        return tree_open_entry(tree, tree_parent(tree->arena, path), O_PATH | O_DIRECTORY);
}

static mode_t mode_in(struct tree *tree, const char *path)
{
        struct facts facts;

        return facts_of(tree, path, &facts, NULL) < 0 ? 0 : facts.mode;
}

/* The plan has judged what was there at the start. */
static bool is_new(struct latecomers *latecomers, const char *path)
{
        if (!latecomers->census.count)
                latecomers->census = census_read(&latecomers->arena, latecomers->staging->census);

        const struct census_folder *folder =
                census_find(&latecomers->census, tree_parent(&latecomers->round, path));

        return *path && (!folder || !census_may_have(folder, path_name(path)));
}

/* NULL outside the workspace. */
static const char *path_in_tree(struct latecomers *latecomers, const char *path)
{
        const char *below = path_below(path, latecomers->lower.path);

        arena_release(&latecomers->round);
        return below && *below ? below + 1 : below;
}

bool latecomers_is_new(struct latecomers *latecomers, const char *path)
{
        return (path = path_in_tree(latecomers, path)) && is_new(latecomers, path);
}

bool latecomers_has_own(struct latecomers *latecomers, const char *path)
{
        const struct layered place = layers_locate(latecomers->layers, path);
        const struct layer *layer = place.layer ? &latecomers->layers->items[place.layer - 1] : NULL;

        if (!layer)
                return false;
        list_each (entry, &layer->veil)
                if (path_below(place.path, entry->path))
                        return true;
        arena_release(&latecomers->round);

        const char *upper = stage_layer_over(latecomers->stage, layer->lower)->upper;
        return faccessat(AT_FDCWD, path_join(&latecomers->round, upper, place.path), F_OK,
                         AT_SYMLINK_NOFOLLOW) == 0;
}

/* An overlay remembers for a while that a name was missing, and can then neither show nor remove the file. */
enum hiding latecomers_hide(struct latecomers *latecomers, const char *absolute)
{
        struct stage *stage = latecomers->stage;
        const char *path = path_in_tree(latecomers, absolute);
        const mode_t mode = mode_in(&latecomers->lower, path);
        struct facts shown;
        /* Before the look at the changes, so that a file which the worker creates meanwhile is not removed.
         */
        const bool is_shown = facts_of(&latecomers->shown, path, &shown, NULL) == 0 && shown.mode;

        if (!mode || S_ISDIR(mode) || latecomers_has_own(latecomers, absolute))
                return HIDING_DONE;
        scoped_fd int folder = is_shown ? open_parent(&latecomers->shown, path) : -1;
        if (folder < 0 || unlinkat(folder, path_name(path), 0) < 0)
                return is_shown && errno != ENOENT && shown.size ? HIDING_FAILED : HIDING_POSTPONED;
        list_add(&latecomers->arena, &latecomers->hidden, arena_string(&latecomers->arena, path));
        list_add(&stage->arena, &stage->masked, arena_string(&stage->arena, absolute));
        return HIDING_DONE;
}

int latecomers_note(struct latecomers *latecomers, cloche_error *error)
{
        if (latecomers->noted < latecomers->hidden.count)
                stage_write(latecomers->stage, NULL);
        latecomers->noted = latecomers->hidden.count;
        return arena_check(&latecomers->arena, 0, error);
}

int latecomers_open(struct stage *stage, const struct staging *staging, const layer_list *layers, int overlay,
                    struct latecomers **opened, cloche_error *error)
{
        scoped_fd int shown = overlay;
        struct latecomers *latecomers = *opened = malloc(sizeof *latecomers);

        if (!latecomers)
                return fail_memory(error);
        *latecomers = (struct latecomers){
                .stage = stage,
                .staging = staging,
                .layers = layers,
                .shown = { .arena = &latecomers->round,
                           .path = stage->layers.items->lower,
                           .root = take_fd(&shown) },
                .upper = NO_TREE,
                .lower = NO_TREE,
        };
        TRY(tree_open(&latecomers->upper, &latecomers->round, stage->layers.items->upper, error));
        return tree_open(&latecomers->lower, &latecomers->round, stage->layers.items->lower, error);
}

/* With the host's new folders that were copied for it. Returns whether the mark was still there. */
static bool remove_mark(struct latecomers *latecomers, const char *path)
{
        if (!S_ISCHR(mode_in(&latecomers->upper, path)))
                return false;
        for (int flags = 0; !flags || is_new(latecomers, path); flags = AT_REMOVEDIR) {
                scoped_fd int folder = open_parent(&latecomers->upper, path);

                if (unlinkat(folder, path_name(path), flags) < 0)
                        return flags;
                path = tree_parent(&latecomers->round, path);
        }
        return true;
}

/* A path stays masked if the worker has put something of its own there, or has removed a folder above it. */
int latecomers_close(struct latecomers *latecomers, cloche_error *error)
{
        if (!latecomers)
                return 0;
        /* This unmounts the overlay, whose changes must not be touched before. */
        tree_release(&latecomers->shown);
        TRY(arena_check(&latecomers->arena, 0, error));

        string_list *masked = &latecomers->stage->masked;
        TRY(arena_check(&latecomers->stage->arena, 0, error));
        const size_t first = masked->count - latecomers->hidden.count;
        masked->count = first;
        for (size_t i = 0; i < latecomers->hidden.count; i++)
                if (!remove_mark(latecomers, latecomers->hidden.items[i]))
                        masked->items[masked->count++] = masked->items[first + i];
        return 0;
}

void latecomers_free(struct latecomers *latecomers)
{
        if (!latecomers)
                return;
        tree_release(&latecomers->shown);
        tree_release(&latecomers->upper);
        tree_release(&latecomers->lower);
        arena_release(&latecomers->round);
        arena_release(&latecomers->arena);
        free(latecomers);
}
