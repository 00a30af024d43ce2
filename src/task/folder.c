#include "task/folder.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"

#define STAGING_PREFIX ".cloche-unfinished-"
/* A staging folder's claim is a locked file beside it. It is made before the folder and removed after it, so
 * whenever a run is killed, the next one finds all that is left. */
#define CLAIM_SUFFIX ".claim"

enum {
        DIRECTORY_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
};

static int fail_taken(const char *place, cloche_error *error)
{
        return fail(error, "%s exists already, and is never overwritten; give --out a new name", place);
}

int folder_check(struct arena *arena, const char *place, cloche_error *error)
{
        struct stat status;

        if (lstat(place, &status) == 0)
                return fail_taken(place, error);
        if (errno == ENOENT && faccessat(AT_FDCWD, path_parent(arena, place), W_OK | X_OK, AT_EACCESS) == 0)
                return 0;
        error_set(error, errno, "cannot create %s", place);
        return errno == ENOENT ? fail_advising(error, "create its parent first") : -1;
}

/* While the folder cannot be removed, its claim stays for a later run to try again. */
static void remove_claimed(int parent, const char *claim)
{
        char staging[NAME_MAX + 1];

        snprintf(staging, sizeof staging, "%.*s", (int)(strlen(claim) - strlen(CLAIM_SUFFIX)), claim);
        if (remove_tree(parent, staging) == 0)
                unlinkat(parent, claim, 0);
}

/* What a run that was killed has left. A running one holds its lock. */
static void remove_abandoned(const char *parent)
{
        scoped_dir DIR *listing = opendir(parent);

        for (struct dirent *entry; listing && (entry = readdir(listing));) {
                if (!after(entry->d_name, STAGING_PREFIX) || !ends_with(entry->d_name, CLAIM_SUFFIX))
                        continue;

                scoped_fd int claim =
                        openat(dirfd(listing), entry->d_name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
                if (claim >= 0 && flock(claim, LOCK_EX | LOCK_NB) == 0)
                        remove_claimed(dirfd(listing), entry->d_name);
        }
}

/* With mode 0700 whatever the umask. */
static int make_directory(int parent, const char *name)
{
        return mkdirat(parent, name, 0700) < 0 ? -1 : fchmodat(parent, name, 0700, 0);
}

/* A lock on a file, unlike one on a directory, holds between the machines that share a network file system.
 * Where there are no locks, no other run gets one either, and so none removes the folder. */
static int claim(struct folder *folder, const char *name)
{
        /* Until the file is locked, another run may take it for abandoned and remove it. */
        do {
                close_fd(&folder->claim);
                folder->claim = openat(folder->parent, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
                if (folder->claim < 0 || fchmod(folder->claim, 0600) < 0)
                        return -1;
                TEMP_FAILURE_RETRY(flock(folder->claim, LOCK_EX));
        } while (faccessat(folder->parent, name, F_OK, AT_EACCESS) < 0 && errno == ENOENT);
        return 0;
}

int folder_begin(struct folder *folder, struct arena *arena, const char *place, cloche_error *error)
{
        const char *parent = path_canonical(arena, path_parent(arena, place));
        char random[17];

        folder->place = place;
        if (!parent || (folder->parent = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
                return fail_errno(error, "cannot create %s", place);
        remove_abandoned(parent);
        TRY(random_name(random, sizeof random, error));

        const char *staging = path_join(arena, parent, arena_format(arena, STAGING_PREFIX "%s", random));
        folder->claim_path = arena_format(arena, "%s" CLAIM_SUFFIX, staging);
        TRY(arena_check(arena, 0, error));
        folder->staging = staging;
        if (claim(folder, path_name(folder->claim_path)) < 0 ||
            make_directory(folder->parent, path_name(staging)) < 0 ||
            (folder->fd = openat(folder->parent, path_name(staging), DIRECTORY_FLAGS)) < 0)
                return fail_errno(error, "cannot create %s", place);
        return 0;
}

int folder_add(const struct folder *folder, const char *name, cloche_error *error)
{
        if (remove_tree(folder->fd, name) < 0 || make_directory(folder->fd, name) < 0)
                return fail_errno(error, "cannot create %s/%s", folder->place, name);
        return 0;
}

static int rename_without_replacing(int directory, const char *from, const char *to)
{
        if (renameat2(directory, from, directory, to, RENAME_NOREPLACE) == 0)
                return 0;
        /* NFS has no such flag. There an empty directory reserves the name. */
        return errno == EINVAL && mkdirat(directory, to, 0700) == 0 ? renameat(directory, from, directory, to)
                                                                    : -1;
}

int folder_publish(struct folder *folder, cloche_error *error)
{
        if (rename_without_replacing(folder->parent, path_name(folder->staging), path_name(folder->place)) <
            0)
                return errno == EEXIST ? fail_taken(folder->place, error)
                                       : fail_errno(error, "cannot create %s", folder->place);
        folder->staging = NULL;
        return 0;
}

void folder_release(struct folder *folder)
{
        if (folder->claim >= 0)
                remove_claimed(folder->parent, path_name(folder->claim_path));
        folder->staging = NULL;
        close_fd(&folder->claim);
        close_fd(&folder->fd);
        close_fd(&folder->parent);
}
