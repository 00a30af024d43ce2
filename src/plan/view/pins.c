/* Keeps the directories above a cover from being renamed. Otherwise the worker could move the covered path
 * aside and put its own there, for the caller or the next launch to find.
 *
 * The kernel refuses to rename a directory that is a mount point anywhere in the namespace. But it also
 * refuses to rename a file from one mount into another, so the pins cannot lie in the bind that the worker
 * uses. They lie in a second one, which the sandbox's /proc is then mounted over. */
#include "plan/view/placement.h"

#include "base/path.h"

/* Parents first. `previous` is the last path whose parents were pinned, or the bind's own. */
static void pin_parents(struct view *view, const struct mount *second, const char *path, const char *previous)
{
        const char *parent = path_parent(view->arena, path);

        if (path_below(previous, parent))
                return;
        pin_parents(view, second, parent, previous);
        list_add(view->arena, &view->mounts,
                 (struct mount){ .kind = MOUNT_PIN,
                                 .directory = true,
                                 .source = parent,
                                 .covered = parent,
                                 .target = path_join(view->arena, second->target,
                                                     path_below(parent, second->source)) });
}

static void pin_in_bind(struct view *view, const struct placement *bind)
{
        struct mount second = bind->mount;
        const char *previous = NULL;
        size_t before = view->mounts.count;

        second.writable = false;
        second.create = true;
        second.target = arena_format(view->arena, PIN_DIRECTORY "/%zu", bind->number);
        list_add(view->arena, &view->mounts, second);
        for (size_t i = first_cover_from(view, second.source); i < view->covers.count; i++) {
                const char *path = view->covers.items[i].path;

                if (!path_below(path, second.source))
                        break;
                /* Below a cover nothing can be renamed anyway. */
                if (same(path, second.source) || (previous && path_below(path, previous)))
                        continue;
                pin_parents(view, &second, path, previous ?: second.source);
                previous = path;
        }
        if (view->mounts.count == before + 1)
                view->mounts.count = before;
}

bool add_pins(struct view *view)
{
        size_t before = view->mounts.count;

        list_add(view->arena, &view->mounts,
                 (struct mount){ .kind = MOUNT_SCRATCH,
                                 .writable = true,
                                 .directory = true,
                                 .create = true,
                                 .target = PIN_DIRECTORY });
        list_each (bind, &view->placements)
                if (bind->mount.kind == MOUNT_BIND && bind->mount.writable && bind->mount.directory)
                        pin_in_bind(view, bind);
        if (view->mounts.count == before + 1)
                view->mounts.count = before;
        return view->mounts.count > before;
}
