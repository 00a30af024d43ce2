#include "backend/private.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/places.h"
#include "base/private_notes.h"
#include "base/tree.h"

enum {
        RANDOM_DIGITS = 10,
        ATTEMPTS = 100,
};

/* This allocates nothing, so that a launch that is short of memory can still clear up. */
static const char *copy_parent(const char *path, char parent[PATH_MAX])
{
        snprintf(parent, PATH_MAX, "%.*s", (int)(path_name(path) - path - 1), path);
        return parent;
}

static bool lies_elsewhere(const char *path)
{
        char place[PATH_MAX];

        return after(path_name(copy_parent(path, place)), PRIVATE_PLACE_PREFIX) &&
               !same(place, usual_private_place().text);
}

static void remove_note(const char *path)
{
        const struct usual_place usual = usual_private_place();
        scoped_dir DIR *place = lies_elsewhere(path) ? list_private_place(usual.text) : NULL;

        if (place && unlinkat(dirfd(place), path_name(path), 0) == 0)
                rmdir(usual.text);
}

/* See private_notes.h. A /tmp that cannot be used is a reason to set TMPDIR, so that does not fail the
 * launch. */
static void leave_note(struct arena *arena, const char *path)
{
        const struct usual_place usual = usual_private_place();

        for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
                if (mkdir(usual.text, 0700) == 0)
                        chmod(usual.text, 0711);
                else if (errno != EEXIST)
                        break;

                scoped_dir DIR *place = list_private_place(usual.text);
                if (place && symlinkat(path, dirfd(place), path_name(path)) == 0)
                        return;
                /* A launch that was ending may just have removed the folder. */
                if (errno != ENOENT)
                        break;
        }
        if (is_shortage(errno))
                arena->trouble = errno;
}

/* The note comes before the question, so that a sandbox which starts meanwhile finds the one or answers the
 * other. */
static bool claim(struct arena *arena, const struct trace *trace, struct host_mounts *mounts,
                  const char *path)
{
        trace_claim(trace, arena, path_name(path));
        leave_note(arena, path);
        if (!trace_finds_shown(trace, arena, mounts, path_parent(arena, path)))
                return true;
        remove_note(path);
        return false;
}

static int name_in(struct arena *arena, const char *root, const char **path, cloche_error *error)
{
        const char *canonical = path_canonical(arena, root);
        char digits[RANDOM_DIGITS + 1];

        if (!canonical) {
                error_set(error, errno, "cannot keep the private directory in %s", root);
                return fail_advising(error, "set TMPDIR or --private-root to a directory");
        }
        TRY(random_name(digits, sizeof digits, error));
        /* Short, since the worker's sockets must fit their whole path into 107 bytes. */
        *path = path_join(arena, place_for_private(arena, canonical), digits);
        return arena_check(arena, 0, error);
}

int private_choose(struct arena *arena, const char *root, const struct trace *trace,
                   struct host_mounts *mounts, const char **path, cloche_error *error)
{
        TRY(name_in(arena, root ?: temporary_folder(), path, error));
        if (!trace || !lies_elsewhere(*path) || claim(arena, trace, mounts, *path))
                return 0;
        TRY(arena_check(arena, 0, error));
        if (root)
                return fail(error,
                            "cannot keep the private directory in %s: a running sandbox shows that folder, "
                            "and its worker could read the directory; choose another --private-root, or "
                            "start that sandbox with the same one",
                            root);
        return name_in(arena, USUAL_PRIVATE_ROOT, path, error);
}

void private_abandon(const char *path)
{
        if (access(path, F_OK) < 0)
                remove_note(path);
}

static int remove_directory(const char *path)
{
        char place[PATH_MAX];

        if (remove_tree(AT_FDCWD, path) < 0 && errno != ENOENT)
                return -1;
        /* A trusted worker may have moved it into a folder that is not Cloche's. */
        if (!after(path_name(copy_parent(path, place)), PRIVATE_PLACE_PREFIX) || rmdir(place) == 0)
                return 0;
        /* Another launch still uses it, or has removed it. */
        return errno == ENOTEMPTY || errno == EEXIST || errno == EBUSY || errno == ENOENT ? 0 : -1;
}

int private_remove_path(const char *path)
{
        TRY(remove_directory(path));
        remove_note(path);
        return 0;
}

static int open_directory(int parent, const char *name)
{
        return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Until the directory is locked, another launch may remove it as abandoned. That gives ENOENT. */
static int lock_new(const char *path, const struct account *account, int *lock)
{
        scoped_fd int directory = open_directory(AT_FDCWD, path);
        struct stat status;

        if (directory < 0 || flock(directory, LOCK_EX) < 0 || fstat(directory, &status) < 0)
                return -1;
        errno = status.st_nlink ? EEXIST : ENOENT;
        if (!status.st_nlink || status.st_uid != geteuid())
                return -1;
        /* The parent may have handed down a set-group-id bit. */
        if (fchmod(directory, 0700) < 0 || account_give(account, directory, "") < 0)
                return -1;
        *lock = take_fd(&directory);
        return 0;
}

int private_create(const char *path, const struct account *account, int *lock, cloche_error *error)
{
        char place[PATH_MAX];

        copy_parent(path, place);
        for (int attempt = 0; attempt < ATTEMPTS && place_add_private(place, path_name(path)) == 0;
             attempt++) {
                if (lock_new(path, account, lock) == 0)
                        return 0;
                /* The note stays for the next attempt. */
                const int number = errno;
                remove_directory(path);
                errno = number;
                if (number != ENOENT)
                        break;
        }
        error_set(error, errno, "cannot create the private directory %s", path);
        return fail_advising(error, "set TMPDIR or --private-root to a directory of your own");
}

int private_remove(int lock, cloche_error *error)
{
        char path[PATH_MAX] = "";
        struct stat status;

        if (fstat(lock, &status) < 0 || readlink(descriptor_path(lock).text, path, sizeof path - 1) < 0)
                return fail_errno(error, "cannot find the private directory to remove it");
        if (!status.st_nlink)
                return 0;
        return private_remove_path(path) < 0
                       ? fail_errno(error, "cannot remove the private directory %s", path)
                       : 0;
}

static bool is_private_name(const char *name)
{
        return strspn(name, "0123456789abcdef") == RANDOM_DIGITS && !name[RANDOM_DIGITS];
}

static void remove_if_abandoned(int root, const char *name)
{
        struct stat status;

        /* Root's launches give their directories to the worker's user, so root sweeps any user's. */
        if (fstatat(root, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(status.st_mode) ||
            (status.st_uid != geteuid() && geteuid() != 0))
                return;
        if (!(status.st_mode & S_IRUSR) && geteuid() != 0)
                fchmodat(root, name, 0700, AT_SYMLINK_NOFOLLOW);
        scoped_fd int directory = open_directory(root, name);
        if (directory >= 0 && flock(directory, LOCK_EX | LOCK_NB) == 0 && fstat(directory, &status) == 0 &&
            status.st_nlink)
                remove_tree(root, name);
}

/* A note that leads nowhere and has no claim is a killed launch's. */
static void remove_if_stale(int place, const char *name)
{
        struct trace trace = NO_TRACE;

        if (faccessat(place, name, F_OK, 0) < 0 && errno == ENOENT && trace_open(&trace, NULL) == 0 &&
            !trace_finds_claim(&trace, name))
                unlinkat(place, name, 0);
        close_fd(&trace.file);
}

static void sweep(const char *place, const char *own)
{
        scoped_dir DIR *listing = list_private_place(place);

        for (struct dirent *entry; listing && (entry = readdir(listing));) {
                if (!is_private_name(entry->d_name) || same(entry->d_name, own))
                        continue;
                if (entry->d_type == DT_LNK)
                        remove_if_stale(dirfd(listing), entry->d_name);
                else
                        remove_if_abandoned(dirfd(listing), entry->d_name);
        }
}

void private_sweep(const char *path)
{
        char place[PATH_MAX];

        sweep(copy_parent(path, place), path_name(path));
        if (lies_elsewhere(path))
                sweep(usual_private_place().text, path_name(path));
}
