/* Keeps a worker from writing a path that the caller's programs will obey, even if nothing is there yet. A
 * mount needs something to lie on, so the path is then created, empty. */
#include "plan/view/guards.h"

#include <limits.h>

#include "base/file.h"
#include "base/path.h"
#include "base/untrusted.h"
#include "plan/view/staging.h"

static bool has_cover(const struct view *view, const char *path)
{
        list_each (cover, &view->covers)
                if (path_below(path, cover->path))
                        return true;
        return false;
}

static bool worker_may_write(const struct view *view, const char *folder)
{
        return !has_cover(view, folder) && worker_may_replace(view, folder);
}

/* As the folder's owner would have made it. Returns 0, or -1 with errno set. */
static int create_in(const char *folder, const char *name, mode_t type)
{
        scoped_fd int parent = open_canonical(AT_FDCWD, folder);
        struct stat status;

        if (parent < 0 || fstat(parent, &status) < 0)
                return -1;
        if ((type == S_IFDIR ? mkdirat(parent, name, 0777) : mknodat(parent, name, S_IFREG | 0666, 0)) < 0)
                return errno == EEXIST ? 0 : -1;
        return geteuid() == 0 ? fchownat(parent, name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW) : 0;
}

/* The canonical form of `path`, or NULL if it is still missing. */
static const char *provide(struct view *view, const char *path, mode_t type)
{
        const char *found = view_locate(view, path);
        struct stat status;

        if (found || !type || (errno != ENOENT && errno != ENOTDIR) || same(path, "/") ||
            view->arena->exhausted)
                return found;
        /* For a link that leads nowhere yet, it is the target that is missing. */
        path = view->dead_end;
        const char *folder = provide(view, path_parent(view->arena, path), S_IFDIR), *name = path_name(path);
        if (!*name)
                return folder;
        if (!folder || !worker_may_write(view, folder))
                return NULL;
        if (looked_up(view->arena, create_in(folder, name, type) == 0))
                return view_locate(view, path);
        /* A file or a locked folder is in the way, which the worker must not clear. */
        if (look_up(view->arena, folder, &status) && (!S_ISDIR(status.st_mode) || status.st_uid == geteuid()))
                view_cover(view, folder, COVER_READ_ONLY, NULL);
        return NULL;
}

void reserve_path(struct view *view, const char *path, mode_t type)
{
        if (strlen(path) >= PATH_MAX)
                return;
        /* A stage leaves the workspace as it is, and keeps what the worker makes there to itself. */
        const bool is_staged = stage_note(view, &view->stage.guarded, path);
        const char *canonical = provide(view, path, is_staged || view->is_preview ? 0 : type);
        struct stat status;

        if (canonical && !view_grants(view, canonical, RANK_WRITE) &&
            look_up(view->arena, canonical, &status) && (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
                view_cover(view, canonical, COVER_READ_ONLY, NULL);
}

int check_way_to_obeyed(struct view *view, const char *path, cloche_error *error)
{
        view_locate(view, path);
        /* No mount can hold a link in place. */
        list_each (link, &view->followed) {
                const char *folder = path_parent(view->arena, *link);

                if (view_is_staged(view, *link))
                        list_add(view->arena, &view->stage.guarded, *link);
                else if (worker_may_write(view, folder) && !view_grants(view, folder, RANK_WRITE))
                        return fail(
                                error,
                                "cannot protect %s, which git obeys: the worker could replace the link %s; "
                                "point git at its target, or allow that with --write %s",
                                path, *link, folder);
        }
        return 0;
}
