#include "named/names.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/places.h"
#include "base/scoped.h"

#define FOLDER "sandboxes"

/* Without `create`, a folder that is missing leaves `runtime` at -1. */
static int open_runtime(bool create, int *runtime, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };

        if ((*runtime = place_open_runtime(&arena, create)) >= 0 || (!create && errno == ENOENT))
                return 0;
        error_set(error, errno, "cannot keep sandboxes in %s", place_for_runtime(&arena));
        return fail_advising(error,
                             "it must be a folder that only you can enter, or set XDG_RUNTIME_DIR to one");
}

/* Through the descriptor, since the folder's own path may be too long for an address. */
static struct sockaddr_un address_of(int runtime, const char *name)
{
        struct sockaddr_un address = { .sun_family = AF_UNIX };

        snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" FOLDER "/%s", runtime, name);
        return address;
}

static int dial(const struct sockaddr_un *address, int flags)
{
        scoped_fd int channel = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);

        TRY(channel);
        TRY(TEMP_FAILURE_RETRY(connect(channel, (const struct sockaddr *)address, sizeof *address)));
        return take_fd(&channel);
}

/* A socket looks dead between its bind and its listen, so both happen under this lock, as removals do. */
static int lock_folder(int runtime)
{
        scoped_fd int folder = openat(runtime, FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

        return folder < 0 || TEMP_FAILURE_RETRY(flock(folder, LOCK_EX)) < 0 ? -1 : take_fd(&folder);
}

/* A child that the host has forked meanwhile would keep the lock. */
static void unlock_folder(int *folder)
{
        int number = errno;

        if (*folder >= 0)
                flock(*folder, LOCK_UN);
        errno = number;
        close_fd(folder);
}

static void remove_if_dead(const struct sockaddr_un *address)
{
        scoped_fd int probe = dial(address, SOCK_NONBLOCK);

        if (probe < 0 && errno == ECONNREFUSED)
                unlink(address->sun_path);
}

static int listen_at(struct claim *claim, const struct sockaddr_un *address)
{
        struct stat status;

        if (mkdirat(claim->runtime, FOLDER, 0700) == 0)
                TRY(fchmodat(claim->runtime, FOLDER, 0700, 0));
        scoped(unlock_folder) int lock = lock_folder(claim->runtime);
        TRY(lock);
        remove_if_dead(address);
        TRY(claim->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
        TRY(bind(claim->listener, (const struct sockaddr *)address, sizeof *address));
        TRY(lstat(address->sun_path, &status));
        claim->inode = status.st_ino;
        /* The sticky bit asks the cleaners of runtime folders to leave an old file alone. */
        TRY(chmod(address->sun_path, S_ISVTX | 0600));
        return listen(claim->listener, SOMAXCONN);
}

int name_claim(const char *name, struct claim *claim, cloche_error *error)
{
        TRY(check_given_name("sandbox", name, error));
        TRY(open_runtime(true, &claim->runtime, error));
        snprintf(claim->name, sizeof claim->name, "%s", name);

        const struct sockaddr_un address = address_of(claim->runtime, name);
        if (listen_at(claim, &address) < 0)
                return errno == EADDRINUSE
                               ? fail(error,
                                      "the name %s is in use; pick another, or end that sandbox with `cloche "
                                      "stop %s`",
                                      name, name)
                               : fail_errno(error, "cannot make the socket of the sandbox %s", name);
        /* A user has few inotify instances, and a sandbox works without one. */
        claim->watch = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
        if (claim->watch >= 0 &&
            inotify_add_watch(claim->watch, address.sun_path, IN_ATTRIB | IN_MOVE_SELF) < 0)
                close_fd(&claim->watch);
        return 0;
}

bool claim_holds(const struct claim *claim)
{
        const struct sockaddr_un address = address_of(claim->runtime, claim->name);
        struct inotify_event changes[16];
        struct stat status;

        while (claim->watch >= 0 && read(claim->watch, changes, sizeof changes) > 0)
                continue;
        return lstat(address.sun_path, &status) == 0 && status.st_ino == claim->inode;
}

void claim_release(struct claim *claim, bool has_died)
{
        /* While it listens, nobody else removes or replaces the socket. */
        if (claim->listener >= 0 && claim->inode && !has_died && claim_holds(claim)) {
                const struct sockaddr_un address = address_of(claim->runtime, claim->name);

                unlink(address.sun_path);
        }
        close_fd(&claim->listener);
        close_fd(&claim->watch);
        close_fd(&claim->runtime);
}

static int fail_as_unknown(const char *name, cloche_error *error)
{
        error_set(error, 0, "no sandbox is named %s; `cloche ps` lists those that run", name);
        if (error)
                error->number = ENOENT;
        return -1;
}

int name_connect(const char *name, int *channel, cloche_error *error)
{
        scoped_fd int runtime = -1;

        TRY(check_given_name("sandbox", name, error));
        TRY(open_runtime(false, &runtime, error));
        if (runtime < 0)
                return fail_as_unknown(name, error);

        const struct sockaddr_un address = address_of(runtime, name);
        if ((*channel = dial(&address, 0)) >= 0)
                return 0;
        scoped(unlock_folder) int lock = errno == ECONNREFUSED ? lock_folder(runtime) : -1;
        if (lock >= 0 && (*channel = dial(&address, SOCK_NONBLOCK)) >= 0)
                return fcntl(*channel, F_SETFL, 0) < 0
                               ? fail_errno(error, "cannot reach the sandbox %s", name)
                               : 0;
        if (errno == ENOENT)
                return fail_as_unknown(name, error);
        if (lock < 0 || errno != ECONNREFUSED)
                return fail_errno(error, "cannot reach the sandbox %s", name);
        unlink(address.sun_path);
        return fail_as(error, CLOCHE_ERROR_SYSTEM,
                       "the sandbox %s has died: its processes were killed, or met a limit; start it again",
                       name);
}

int claimed_names(struct arena *arena, string_list *names, cloche_error *error)
{
        scoped_fd int runtime = -1;

        TRY(open_runtime(false, &runtime, error));
        if (runtime < 0)
                return 0;

        const struct sockaddr_un address = address_of(runtime, "");
        scoped_dir DIR *folder = opendir(address.sun_path);
        if (!folder)
                return errno == ENOENT ? 0 : fail_errno(error, "cannot list the sandboxes");
        for (const struct dirent *entry; (entry = readdir(folder));)
                if (check_given_name("sandbox", entry->d_name, NULL) == 0)
                        list_add(arena, names, arena_string(arena, entry->d_name));
        list_sort(names, compare_strings);
        return arena_check(arena, 0, error);
}
