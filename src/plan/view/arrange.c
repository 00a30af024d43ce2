/* Orders a view's placements, and lays the covers over the binds that show them. */
#include "plan/view/placement.h"

#include <sys/stat.h>

#include "base/path.h"

enum {
        MAXIMUM_GRANTS = 10000,
};

/* Parents first. For one target: grants before covers, and the one that should win before the others. */
static int compare_placements(const void *left, const void *right)
{
        const struct placement *a = left, *b = right;
        int order = path_compare(a->mount.target, b->mount.target);

        if (order)
                return order;
        if (!a->within != !b->within)
                return a->within ? 1 : -1;
        if (a->within)
                return (int)b->cover - (int)a->cover;
        return a->rank != b->rank ? (int)b->rank - (int)a->rank : a->number < b->number ? 1 : -1;
}

static int compare_covers(const void *a, const void *b)
{
        return path_compare(((const struct cover *)a)->path, ((const struct cover *)b)->path);
}

size_t first_cover_from(const struct view *view, const char *path)
{
        size_t low = 0, high = view->covers.count;

        while (low < high) {
                size_t middle = low + (high - low) / 2;

                if (path_compare(view->covers.items[middle].path, path) < 0)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low;
}

static void place_cover(struct view *view, const struct placement *bind, const struct cover *cover,
                        const char *below)
{
        struct mount mount = { .kind = MOUNT_REBIND,
                               .directory = S_ISDIR(cover->mark.type),
                               .mark = cover->mark,
                               .covered = cover->path,
                               .source = cover->path,
                               .target = path_join(view->arena, bind->mount.target, below) };

        /* The sandbox's /proc is not the host's. */
        if (bind->mount.kind == MOUNT_PROC)
                mount.covered = NULL;
        if (cover->kind >= COVER_CONTENT) {
                mount.kind = mount.directory ? MOUNT_EMPTY : MOUNT_FILE;
                /* Root's private files among the system's are not the worker's to read, in any form. */
                mount.source = bind->mount.granted || cover->is_public ? cover->content : "";
        }
        list_add(view->arena, &view->placements,
                 (struct placement){ .mount = mount, .within = bind->number, .cover = cover->kind });
}

/* Returns the number of covers that no bind had shown before. */
static size_t place_covers(struct view *view, struct placement bind)
{
        size_t new_covers = 0;

        if (!bind.mount.source || bind.mount.kind == MOUNT_LINK || bind.rank == RANK_HELPER)
                return 0;
        for (size_t i = first_cover_from(view, bind.mount.source); i < view->covers.count; i++) {
                struct cover *cover = &view->covers.items[i];
                const char *below = path_below(cover->path, bind.mount.source);

                if (!below)
                        break;
                place_cover(view, &bind, cover, below);
                new_covers += !cover->is_placed;
                cover->is_placed = true;
        }
        return new_covers;
}

static bool shows_host(const struct mount *mount)
{
        return mount->kind == MOUNT_BIND || mount->kind == MOUNT_REBIND || mount->kind == MOUNT_DEVICE;
}

/* The number of the bind whose files are seen through this placement, or 0. */
static size_t bind_behind(const struct placement *placement)
{
        return !placement->within                      ? placement->number
               : placement->mount.kind == MOUNT_REBIND ? placement->within
                                                       : 0;
}

static bool is_needed(const struct placement *placement, const struct placement *holder)
{
        const struct mount *mount = &placement->mount;

        if (!holder)
                return !placement->within;
        bool same_target = same(mount->target, holder->mount.target);
        if (placement->within)
                return bind_behind(holder) == placement->within && !(same_target && holder->within) &&
                       (mount->kind != MOUNT_REBIND || holder->mount.writable);
        if (same_target)
                return false;
        if (placement->rank == RANK_LINK)
                return !shows_host(&holder->mount) && holder->mount.kind != MOUNT_LINK;
        if (mount->kind != MOUNT_BIND || placement->rank > RANK_SYSTEM || !shows_host(&holder->mount) ||
            !same(holder->mount.source, holder->mount.target))
                return true;
        /* It is shown already. The system stays read-only even below a grant that is not. */
        return placement->rank == RANK_SYSTEM && holder->rank != RANK_SYSTEM;
}

/* Cloche makes no mount point in a directory of the host. */
static int check_mount_point(struct view *view, const struct mount *mount, const struct mount *holder,
                             cloche_error *error)
{
        struct stat status;

        if (holder->kind == MOUNT_LINK || holder->kind == MOUNT_FILE)
                return fail(error, "cannot mount on %s: %s is not a directory", mount->target,
                            holder->target);
        if (!shows_host(holder) ||
            (shows_host(mount) && same(holder->source, holder->target) && same(mount->source, mount->target)))
                return 0;
        const char *point = path_join(view->arena, holder->source, path_below(mount->target, holder->target));
        if (stat(point, &status) < 0)
                return fail(error, "cannot mount on %s: it would have to be created in %s; create it first",
                            mount->target, holder->source);
        if (S_ISDIR(status.st_mode) != mount->directory)
                return fail(error, "cannot mount on %s: one is a directory and the other is not",
                            mount->target);
        return 0;
}

/* A cover for a whole bind takes the bind's place. */
static void absorb(struct placement *bind, const struct placement *cover)
{
        bool create = bind->mount.create;

        if (cover->mount.kind == MOUNT_REBIND) {
                bind->mount.writable = false;
                return;
        }
        *bind = *cover;
        bind->mount.create = create;
        /* A volume's mount point is another file than the one that is covered. */
        if (bind->mount.covered && !same(bind->mount.target, bind->mount.covered))
                bind->mount.covered = NULL;
}

/* Walks the sorted placements with the chain of those that hold the current one, and keeps what is needed. */
static int keep_needed(struct view *view, cloche_error *error)
{
        struct placement *all = view->placements.items;
        LIST(size_t) chain = { 0 };
        size_t kept = 0;

        list_each (placement, &view->placements) {
                while (chain.count &&
                       !path_below(placement->mount.target, all[chain.items[chain.count - 1]].mount.target))
                        chain.count--;
                struct placement *holder = chain.count ? &all[chain.items[chain.count - 1]] : NULL;

                if (!is_needed(placement, holder))
                        continue;
                if (holder && same(placement->mount.target, holder->mount.target)) {
                        absorb(holder, placement);
                        continue;
                }
                if (holder && !placement->within)
                        TRY(check_mount_point(view, &placement->mount, &holder->mount, error));
                placement->mount.create =
                        !holder || !(shows_host(&holder->mount) || holder->mount.kind == MOUNT_PROC);
                list_add(view->arena, &chain, kept);
                all[kept++] = *placement;
        }
        view->placements.count = kept;
        return 0;
}

int view_finish(struct view *view, cloche_error *error)
{
        size_t count = view->placements.count, asked = 0;

        list_each (placement, &view->placements)
                asked += placement->rank > RANK_SYSTEM;
        if (view->locked)
                return fail(error, "cannot look for what to hide in %s; make it accessible with chmod u+rx",
                            view->locked);

        list_sort(&view->covers, compare_covers);
        for (size_t i = 0; i < count && asked <= MAXIMUM_GRANTS; i++)
                asked += place_covers(view, view->placements.items[i]);
        if (asked > MAXIMUM_GRANTS)
                return fail(error, "the launch needs more than the limit of 10,000 mounts; grant or mask "
                                   "whole directories");
        list_sort(&view->placements, compare_placements);
        TRY(arena_check(view->arena, 0, error));
        TRY(keep_needed(view, error));

        list_each (placement, &view->placements) {
                if (placement->mount.kind == MOUNT_PROC && add_pins(view))
                        placement->mount.create = false;
                list_add(view->arena, &view->mounts, placement->mount);
        }
        return 0;
}

const struct mount *view_holder(const struct view *view, const char *path)
{
        const struct mount *holder = NULL;

        list_each (mount, &view->mounts)
                if (path_below(path, mount->target))
                        holder = mount;
        return holder;
}

bool view_shows(const struct view *view, const char *path)
{
        const struct mount *holder = view_holder(view, path);

        return holder && shows_host(holder) && same(holder->source, holder->target);
}
