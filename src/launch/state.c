#include "launch/state.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "plan/kept.h"

struct provision {
        struct arena arena;
        const struct account *account;
};

static void provision_release(struct provision *provision)
{
        arena_release(&provision->arena);
}

/* The caller's umask may have taken the owner's own rights, and so may an earlier worker. */
static int restore_rights(int file, const struct stat *status)
{
        const mode_t rights = S_ISDIR(status->st_mode) ? 0700 : 0600;
        char path[32];

        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
        return (status->st_mode & rights) == rights ? 0 : chmod(path, (status->st_mode & 07777) | rights);
}

/* Opens a canonical path, which is first made with its parents if it is missing. Sets errno. */
static int open_or_make(struct provision *provision, const char *path, mode_t type, bool *was_made)
{
        scoped_fd int file = open_canonical(AT_FDCWD, path);
        struct stat status;

        if (file >= 0 || errno != ENOENT || provision->arena.exhausted)
                return take_fd(&file);
        scoped_fd int parent =
                open_or_make(provision, path_parent(&provision->arena, path), S_IFDIR, &(bool){ false });
        TRY(parent);
        const char *name = path_name(path);
        *was_made =
                (type == S_IFDIR ? mkdirat(parent, name, 0700) : mknodat(parent, name, type | 0600, 0)) == 0;
        /* Another launch with the same folder may have been quicker. */
        if (!*was_made && errno != EEXIST)
                return -1;
        TRY(file = open_canonical(parent, name));
        if (*was_made && (fstat(file, &status) < 0 || restore_rights(file, &status) < 0))
                return -1;
        /* Through an ID-mapped mount the worker owns root's files already, so they need not be given to
         * it. */
        if (*was_made && !provision->account->maps_grants)
                TRY(account_give(provision->account, file, ""));
        return take_fd(&file);
}

static int provide(struct provision *provision, const char *path, mode_t type, cloche_error *error)
{
        scoped_fd int file = open_or_make(provision, path, type, &(bool){ false });
        struct stat status;

        if (file < 0 && errno == ELOOP)
                return fail(error,
                            "cannot use %s: a link lies on the way, which a worker may have left; remove it",
                            path);
        if (file < 0 || fstat(file, &status) < 0)
                return fail_errno(error, "cannot make %s", path);
        /* Planning has checked this too, but another user may have made the folder since. */
        if (status.st_uid != geteuid() && status.st_uid != provision->account->uid)
                return fail(error, "cannot use %s: it belongs to another user", path);
        if ((status.st_mode & S_IFMT) != type)
                return fail(error, "cannot use %s: it is no %s; remove it", path,
                            type == S_IFDIR ? "folder" : "regular file");
        return type == S_IFDIR && restore_rights(file, &status) < 0 ? fail_errno(error, "cannot use %s", path)
                                                                    : 0;
}

/* A new folder may lie in a checkout, where `git add -A` should not commit an agent's sessions. */
static int provide_top(struct provision *provision, const char *state, cloche_error *error)
{
        bool was_made = false;
        scoped_fd int top = open_or_make(provision, state, S_IFDIR, &was_made);

        if (top < 0)
                return fail_errno(error, "cannot make the state folder %s", state);
        TRY(provide(provision, state, S_IFDIR, error));
        return was_made ? write_file_atomically(top, ".gitignore", bytes_of("*\n"), error) : 0;
}

static int provide_mount_points(struct provision *provision, const struct plan *plan, cloche_error *error)
{
        struct arena *arena = &provision->arena;

        list_each (rule, &plan->access.rules) {
                const char *below = path_below(rule->target, SANDBOX_PRIVATE_DIRECTORY);
                const struct rule *holder =
                        below && is_kept(below) && !rule->covered
                                ? access_holder(&plan->access, path_parent(arena, rule->target))
                                : NULL;

                if (holder && shows_state(holder, plan->state))
                        TRY(provide(provision, path_join(arena, plan->state, below),
                                    rule->directory ? S_IFDIR : S_IFREG, error));
        }
        return 0;
}

static int provide_all(struct provision *provision, const struct plan *plan, cloche_error *error)
{
        TRY(provide_top(provision, plan->state, error));
        for (const char *const *folder = kept_folders; *folder; folder++)
                TRY(provide(provision, path_join(&provision->arena, plan->state, *folder), S_IFDIR, error));
        return provide_mount_points(provision, plan, error);
}

int state_provide(const struct plan *plan, const struct account *account, cloche_error *error)
{
        scoped(provision_release) struct provision provision = { .account = account };

        return plan->state ? arena_check(&provision.arena, provide_all(&provision, plan, error), error) : 0;
}
