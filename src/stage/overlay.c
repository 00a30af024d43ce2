#include "stage/overlay.h"

#include <sys/xattr.h>

#include "base/path.h"
#include "base/span.h"

int overlay_open(struct overlay *overlay, struct stage *stage, const struct stage_layer *layer,
                 cloche_error *error)
{
        *overlay = NO_OVERLAY;
        overlay->stage = stage;
        overlay->layer = layer;
        TRY(tree_open(&overlay->upper, &stage->arena, layer->upper, error));
        return tree_open(&overlay->lower, &stage->arena, layer->lower, error);
}

void overlay_release(struct overlay *overlay)
{
        tree_release(&overlay->upper);
        tree_release(&overlay->lower);
}

const char *overlay_path(const struct overlay *overlay, const char *path)
{
        return path_join(&overlay->stage->arena, overlay->layer->lower, path);
}

int facts_of(struct tree *tree, const char *path, struct facts *facts, cloche_error *error)
{
        struct statx status;

        TRY(tree_look(tree, path, &status, error));
        *facts = (struct facts){
                .mode = status.stx_mode,
                .owner = status.stx_uid,
                .group = status.stx_gid,
                .links = status.stx_nlink,
                .inode = status.stx_ino,
                .size = status.stx_size,
                .changed = nanoseconds_of(status.stx_ctime),
                .modified = nanoseconds_of(status.stx_mtime),
                .born = nanoseconds_of(status.stx_btime),
        };
        return 0;
}

/* A worker can only make look-alikes of the overlay's attributes: the kernel stores them under other names.
 */
static int is_opaque(struct overlay *overlay, const char *path, bool *opaque, cloche_error *error)
{
        scoped_fd int folder = tree_open_entry(&overlay->upper, path, O_RDONLY | O_DIRECTORY);
        char value[2];

        if (folder < 0)
                return tree_fail(&overlay->upper, path, error);
        *opaque = fgetxattr(folder, "user.overlay.opaque", value, sizeof value) == 1 && *value == 'y';
        return 0;
}

bool overlay_copied(struct overlay *overlay, const char *path)
{
        scoped_fd int file = tree_open_entry(&overlay->upper, path, O_RDONLY);

        return file >= 0 && fgetxattr(file, "user.overlay.origin", NULL, 0) >= 0;
}

int overlay_find(struct overlay *overlay, const char *path, struct tree **tree, cloche_error *error)
{
        bool hidden = false, opaque = false;
        struct facts found;

        for (const char *end = strchrnul(path, '/');; end = strchrnul(end + 1, '/')) {
                const char *step = arena_copy(overlay->upper.arena, between(path, end));

                TRY(facts_of(&overlay->upper, step, &found, error));
                if (!found.mode)
                        *tree = hidden ? NULL : &overlay->lower;
                else
                        *tree = *end || S_ISCHR(found.mode) ? NULL : &overlay->upper;
                if (!*end || !S_ISDIR(found.mode))
                        return 0;
                TRY(is_opaque(overlay, step, &opaque, error));
                hidden |= opaque;
        }
}

static int compare_paths(const void *a, const void *b)
{
        return path_compare(*(const char *const *)a, *(const char *const *)b);
}

struct pair *overlay_pair(const struct overlay *overlay, const char *path)
{
        return overlay->pairs.count ? bsearch(&path, overlay->pairs.items, overlay->pairs.count,
                                              sizeof(struct pair), compare_paths)
                                    : NULL;
}

/* `previous` is the pair before it in the list. */
static struct pair *parent_of(struct pair *previous, const char *path)
{
        while (previous && !tree_holds(previous->path, path))
                previous = previous->parent;
        return previous;
}

static int describe(struct overlay *overlay, struct pair *pair, cloche_error *error)
{
        pair->is_covered = pair->parent && pair->parent->hides;
        if (!pair->parent || S_ISDIR(pair->parent->lower.mode))
                TRY(facts_of(&overlay->lower, pair->path, &pair->lower, error));
        pair->hides = pair->is_covered || !S_ISDIR(pair->type);
        if (!pair->hides && pair->lower.mode)
                TRY(is_opaque(overlay, pair->path, &pair->hides, error));
        return 0;
}

static int add_pair(struct overlay *overlay, struct pair pair, cloche_error *error)
{
        struct pair *added = overlay->pairs.items + overlay->pairs.count++;

        *added = pair;
        added->parent = parent_of(added == overlay->pairs.items ? NULL : added - 1, pair.path);
        return describe(overlay, added, error);
}

/* Both trees are sorted, and the lower one has only what the upper one hides. */
static int merge_trees(struct overlay *overlay, cloche_error *error)
{
        const struct tree_entry *upper = overlay->upper.entries.items, *lower = overlay->lower.entries.items;
        size_t uppers = overlay->upper.entries.count, lowers = overlay->lower.entries.count;

        overlay->pairs = (typeof(overlay->pairs)){ 0 };
        /* Once, since the pairs point to each other. */
        list_reserve(overlay->upper.arena, &overlay->pairs, uppers + lowers);
        if (!overlay->pairs.items)
                return arena_check(overlay->upper.arena, 0, error);
        while (uppers || lowers) {
                int order = !lowers ? -1 : !uppers ? 1 : path_compare(upper->path, lower->path);
                const struct tree_entry *entry = order <= 0 ? upper : lower;

                TRY(add_pair(overlay,
                             (struct pair){ .path = entry->path,
                                            .type = order > 0 || S_ISCHR(entry->type) ? 0 : entry->type,
                                            .is_in_upper = order <= 0,
                                            .is_too_deep = entry->is_too_deep },
                             error));
                if (order <= 0)
                        upper++, uppers--;
                if (order >= 0)
                        lower++, lowers--;
        }
        return 0;
}

static void mark_masked(struct overlay *overlay)
{
        list_each (masked, &overlay->stage->masked) {
                const char *below = path_below(*masked, overlay->layer->lower);
                struct pair *pair = below && *below ? overlay_pair(overlay, below + 1) : NULL;

                if (pair)
                        pair->is_masked = true;
        }
        list_each (pair, &overlay->pairs)
                pair->is_masked |= pair->parent && pair->parent->is_masked;
}

static int compare_inodes(const void *a, const void *b)
{
        const struct leak *left = *(struct leak *const *)a, *right = *(struct leak *const *)b;

        return left->inode != right->inode ? (left->inode > right->inode) - (left->inode < right->inode)
                                           : (left->born > right->born) - (left->born < right->born);
}

/* A later launch may have moved a file with a secret, or put an edited copy in its place. */
static int mark_leaks(struct overlay *overlay, cloche_error *error)
{
        LIST(struct leak *) by_inode = { 0 };
        struct facts facts;

        list_each (leak, &overlay->stage->leaks) {
                const char *below = path_below(leak->path, overlay->layer->lower);
                struct pair *pair = below && *below ? overlay_pair(overlay, below + 1) : NULL;

                /* Once the stage's own file has gone, so has its secret. */
                if (pair && (pair->type || !leak->inode))
                        pair->leak = leak;
                list_add(overlay->upper.arena, &by_inode, leak);
        }
        list_sort(&by_inode, compare_inodes);
        list_each (pair, &overlay->pairs) {
                if (!by_inode.count || !pair->type || pair->leak)
                        continue;
                TRY(facts_of(&overlay->upper, pair->path, &facts, error));
                struct leak *wanted = &(struct leak){ .inode = facts.inode, .born = facts.born };
                struct leak **found =
                        bsearch(&wanted, by_inode.items, by_inode.count, sizeof wanted, compare_inodes);

                if (found)
                        pair->leak = *found;
                else if (pair->parent && pair->parent->leak && pair->parent->leak->is_in_name)
                        pair->leak = pair->parent->leak;
        }
        return 0;
}

int overlay_list(struct overlay *overlay, cloche_error *error)
{
        overlay->upper.entries.count = overlay->lower.entries.count = 0;
        TRY(tree_list(&overlay->upper, "", error));
        TRY(merge_trees(overlay, error));
        list_each (pair, &overlay->pairs)
                if (pair->hides && !pair->is_covered && S_ISDIR(pair->lower.mode) && !pair->is_too_deep)
                        TRY(tree_list(&overlay->lower, pair->path, error));
        if (overlay->lower.entries.count)
                TRY(merge_trees(overlay, error));
        mark_masked(overlay);
        TRY(mark_leaks(overlay, error));
        return arena_check(overlay->upper.arena, 0, error);
}
