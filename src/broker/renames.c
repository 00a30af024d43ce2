/* An ordinary user's overlay cannot rename a folder that its lower directory has, and answers EXDEV. So the
 * broker makes a new folder and moves the entries over. It does nothing that the worker could not do itself,
 * and so a race with the worker is harmless. */
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/scoped.h"
#include "broker/call.h"
#include "broker/threads.h"

#define SPARE_PREFIX ".cloche-"

enum {
        /* The kernel waits for the disk after each file that it copies, and these waits overlap. */
        COPIERS = 8,
};

struct place {
        int parent;
        const char *name;
};

struct spare_name {
        char text[sizeof SPARE_PREFIX + 16];
};

static int choose_spare_name(struct spare_name *name)
{
        char *digits = stpcpy(name->text, SPARE_PREFIX);

        return random_name(digits, sizeof name->text - strlen(SPARE_PREFIX), NULL);
}

/* Opens a folder and unlocks it. Moving its entries needs rights that renaming the folder would not. */
static int open_unlocked(struct place folder, struct stat *status)
{
        TRY(fstatat(folder.parent, folder.name, status, AT_SYMLINK_NOFOLLOW));
        if ((status->st_mode & S_IRWXU) != S_IRWXU)
                TRY(fchmodat(folder.parent, folder.name, status->st_mode | S_IRWXU, 0));
        return openat(folder.parent, folder.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void restore_status(int folder, const struct stat *status)
{
        int number = errno;

        fchmod(folder, status->st_mode);
        futimens(folder, (struct timespec[]){ status->st_atim, status->st_mtim });
        errno = number;
}

/* Makes the overlay copy one share of the files in place. Any change causes a copy, so this sets their access
 * time. What fails here is left to the move. */
static void copy_share(struct place folder, unsigned share)
{
        const unsigned plainly = RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV;
        const struct timespec times[] = { { .tv_nsec = UTIME_NOW }, { .tv_nsec = UTIME_OMIT } };
        scoped_fd int opened = open_resolving(folder.parent, folder.name, O_RDONLY | O_DIRECTORY, plainly);
        scoped_dir DIR *listing = opened < 0 ? NULL : fdopendir(opened);

        if (!listing)
                return;
        opened = -1;
        for (struct dirent *entry; (entry = readdir(listing));) {
                const char *name = entry->d_name;

                if (entry->d_type == DT_DIR && !same(name, ".") && !same(name, "..")) {
                        copy_share((struct place){ dirfd(listing), name }, share);
                } else if (entry->d_type == DT_REG && entry->d_ino % COPIERS == share) {
                        scoped_fd int file = open_resolving(dirfd(listing), name, O_PATH, plainly);

                        if (file >= 0)
                                utimensat(file, "", times, AT_EMPTY_PATH);
                }
        }
}

struct copier {
        struct place folder;
        unsigned share;
        sem_t *done;
};

static void *run_copier(void *context)
{
        const struct copier *copier = context;

        copy_share(copier->folder, copier->share);
        sem_post(copier->done);
        return NULL;
}

/* Copying takes nearly all the time of a move. With that done first, the worker sees no change until it is
 * over. */
static void copy_files(struct place folder)
{
        struct copier copiers[COPIERS];
        sem_t done;

        sem_init(&done, false, 0);
        for (unsigned i = 0; i < COPIERS; i++) {
                copiers[i] = (struct copier){ folder, i, &done };
                if (start_broker_thread(run_copier, &copiers[i]) < 0)
                        run_copier(&copiers[i]);
        }
        for (unsigned i = 0; i < COPIERS; i++)
                TEMP_FAILURE_RETRY(sem_wait(&done));
        sem_destroy(&done);
}

static int merge_folder(struct place from, struct place to);

static int move_entries(DIR *from, int to)
{
        for (struct dirent *entry; errno = 0, (entry = readdir(from));) {
                const char *name = entry->d_name;

                if (same(name, ".") || same(name, "..") ||
                    renameat2(dirfd(from), name, to, name, RENAME_NOREPLACE) == 0 || errno == ENOENT)
                        continue;
                /* EACCES is for a read-only folder, and EEXIST for one whose move is being undone. */
                if (entry->d_type != DT_DIR || (errno != EXDEV && errno != EACCES && errno != EEXIST) ||
                    (mkdirat(to, name, 0700) < 0 && errno != EEXIST))
                        return -1;
                TRY(merge_folder((struct place){ dirfd(from), name }, (struct place){ to, name }));
        }
        return errno ? -1 : 0;
}

/* Moves all that one folder holds into another, gives that its mode and times, and removes it. */
static int merge_folder(struct place from, struct place to)
{
        struct stat status;
        scoped_fd int target = open_unlocked(to, &status), source = open_unlocked(from, &status);
        scoped_dir DIR *listing = target < 0 || source < 0 ? NULL : fdopendir(source);

        if (!listing)
                return -1;
        source = -1;
        bool moved =
                move_entries(listing, target) == 0 && unlinkat(from.parent, from.name, AT_REMOVEDIR) == 0;
        if (!moved)
                restore_status(dirfd(listing), &status);
        restore_status(target, &status);
        return moved ? 0 : -1;
}

/* An empty folder takes the new name first, so that the kernel refuses what it would have refused. If the
 * sandbox is killed meanwhile, each file is under the old name or the new one. */
static int move_folder(struct place from, struct place to, unsigned flags)
{
        struct spare_name spare;

        TRY(choose_spare_name(&spare));
        TRY(mkdirat(to.parent, spare.text, 0700));
        bool is_named = renameat2(to.parent, spare.text, to.parent, to.name, flags) == 0;
        if (is_named && merge_folder(from, to) == 0)
                return 0;

        int cause = errno;
        if (is_named)
                merge_folder(to, from);
        else
                unlinkat(to.parent, spare.text, AT_REMOVEDIR);
        errno = cause;
        return -1;
}

static bool is_folder(struct place place)
{
        struct stat status;

        return fstatat(place.parent, place.name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
               S_ISDIR(status.st_mode);
}

/* Leaves a folder of the upper layer under the same name, which the kernel can exchange with another. */
static int renew_folder(struct place place)
{
        struct spare_name spare;

        if (!is_folder(place))
                return 0;
        TRY(choose_spare_name(&spare));
        TRY(move_folder(place, (struct place){ place.parent, spare.text }, RENAME_NOREPLACE));
        return renameat(place.parent, spare.text, place.parent, place.name);
}

static bool share_an_overlay(int first, int second)
{
        struct statx one, other;
        struct statfs system;

        return fstatfs(first, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC &&
               statx(first, "", AT_EMPTY_PATH, STATX_MNT_ID, &one) == 0 &&
               statx(second, "", AT_EMPTY_PATH, STATX_MNT_ID, &other) == 0 &&
               one.stx_mnt_id == other.stx_mnt_id;
}

static int open_parent(const struct call *call, int directory, uint64_t address, char path[PATH_MAX],
                       const char **name)
{
        TRY(call_read_path(call, address, path));
        return call_resolve_parent(call, directory, path, name);
}

static verdict handle_rename(struct call *call)
{
        const uint64_t *given = call->arguments;
        const bool has_directories = call->number != SYS_rename;
        const unsigned flags = call->number == SYS_renameat2 ? (unsigned)given[4] : 0;
        char old_path[PATH_MAX], new_path[PATH_MAX];
        struct place from, to;

        scoped_fd int old_parent = from.parent = open_parent(call, has_directories ? (int)given[0] : AT_FDCWD,
                                                             given[has_directories], old_path, &from.name);
        if (old_parent < 0 || !(is_folder(from) || flags & RENAME_EXCHANGE))
                return VERDICT_PASS;
        scoped_fd int new_parent = to.parent =
                open_parent(call, has_directories ? (int)given[2] : AT_FDCWD, given[has_directories ? 3 : 1],
                            new_path, &to.name);
        if (new_parent < 0 || !share_an_overlay(old_parent, new_parent) || !call_is_valid(call))
                return VERDICT_PASS;

        if (renameat2(from.parent, from.name, to.parent, to.name, flags) == 0)
                return 0;
        if (errno != EXDEV)
                return VERDICT_PASS;
        call_may_block(call);
        copy_files(from);
        if (!call_is_valid(call))
                return VERDICT_PASS;
        if (!(flags & RENAME_EXCHANGE))
                return verdict_of(move_folder(from, to, flags));
        return renew_folder(from) < 0 || renew_folder(to) < 0 ? -errno : VERDICT_PASS;
}

static const struct call_rule rules[] = {
        { SYS_rename, .handler = handle_rename },
        { SYS_renameat, .handler = handle_rename },
        { SYS_renameat2, .handler = handle_rename },
};

/* Under another broker a rename gives EXDEV, which `mv` answers with a copy. */
const struct rule_set renames_in_layers = { .rules = rules, .count = COUNT(rules) };
