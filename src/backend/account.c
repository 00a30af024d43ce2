#include "backend/account.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"

enum {
        NOBODY = 65534,
};

static int may_mount(cloche_error *error)
{
        struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
        struct __user_cap_data_struct held[2] = { 0 };

        if (syscall(SYS_capget, &header, held) < 0)
                return fail_errno(error, "cannot read root's capabilities");
        return (held[0].effective & CAP_TO_MASK(CAP_SYS_ADMIN)) != 0;
}

int account_choose(const struct user *user, bool sandboxed, bool as_root, struct account *account,
                   cloche_error *error)
{
        uid_t uid = geteuid();
        gid_t gid = getegid();
        struct stat proc = { 0 };

        /* /proc belongs to the host's root. The root of a user namespace sees it as somebody else's. */
        if (uid == 0 && stat("/proc", &proc) < 0)
                return fail_errno(error, "cannot use /proc");
        bool root = uid == 0 && proc.st_uid == 0, hides_root = root && sandboxed && !user->given;

        *account = (struct account){ .uid = user->given  ? user->uid
                                            : hides_root ? NOBODY
                                                         : uid,
                                     .gid = user->given  ? user->gid
                                            : hides_root ? NOBODY
                                                         : gid,
                                     .inner_uid = as_root ? 0 : uid,
                                     .inner_gid = as_root ? 0 : gid,
                                     .maps_grants = hides_root };
        account->is_host_root = root && account->uid == 0;
        const int is_privileged = root && sandboxed ? may_mount(error) : 0;
        TRY(is_privileged);
        if (is_privileged)
                account->route = ROUTE_PRIVILEGED;
        else if (account->uid != uid || account->gid != gid)
                account->route = ROUTE_AS_OTHER_USER;

        if (hides_root && account->route != ROUTE_PRIVILEGED)
                return fail_as(
                        error, CLOCHE_ERROR_UNSUPPORTED,
                        "root needs CAP_SYS_ADMIN to make its files the worker's own; pick the worker's "
                        "user on the host with --user UID[:GID]");
        return 0;
}

int account_give(const struct account *account, int directory, const char *name)
{
        if (account->route == ROUTE_AS_CALLER)
                return 0;
        return fchownat(directory, name, account->uid, account->gid, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW);
}

static int fail_to_become(const struct account *account, cloche_error *error)
{
        error_set(error, errno, "cannot run the worker as %u:%u", account->uid, account->gid);
        return fail_advising(error, "pick a user that this host allows with --user UID[:GID]");
}

int account_give_streams(const struct account *account, const int *fds, size_t count, cloche_error *error)
{
        struct stat status;

        for (const int *fd = fds; account->route != ROUTE_AS_CALLER && fd < fds + count; fd++) {
                if (*fd < 0)
                        continue;
                if (fstat(*fd, &status) < 0)
                        return fail_to_become(account, error);
                if ((S_ISFIFO(status.st_mode) || isatty(*fd)) && account_give(account, *fd, "") < 0)
                        return fail_to_become(account, error);
        }
        return 0;
}

static int set_ids(uid_t uid, gid_t gid)
{
        /* Changing the user resets the dumpable flag to the host's default. */
        return setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0 ? -1 : prctl(PR_SET_DUMPABLE, 0);
}

int account_assume(const struct account *account, cloche_error *error)
{
        if (account->route != ROUTE_AS_OTHER_USER)
                return 0;
        if (setgroups(0, NULL) < 0 || set_ids(account->uid, account->gid) < 0)
                return fail_to_become(account, error);
        return 0;
}

static int write_maps(int process, const struct account *account, uid_t uid, gid_t gid)
{
        char uids[32], gids[32];

        snprintf(uids, sizeof uids, "%u %u 1", uid, account->uid);
        snprintf(gids, sizeof gids, "%u %u 1", gid, account->gid);
        TRY(write_setting(process, "setgroups", "deny"));
        TRY(write_setting(process, "uid_map", uids));
        return write_setting(process, "gid_map", gids);
}

int account_map_self(const struct account *account, cloche_error *error)
{
        /* While a process is not dumpable its files in /proc are root's. */
        if (prctl(PR_SET_DUMPABLE, 1) == 0) {
                scoped_fd int self = open("/proc/self", O_PATH | O_CLOEXEC);

                if (self >= 0 && write_maps(self, account, account->inner_uid, account->inner_gid) == 0 &&
                    prctl(PR_SET_DUMPABLE, 0) == 0)
                        return 0;
        }
        return fail_in_namespaces(error, "cannot map the user in the sandbox");
}

/* It shares its parent's thread variables, which libc's pause would change. */
static _Noreturn int wait_to_be_killed(void *unused)
{
        (void)unused;
        for (;;)
                syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
}

int account_namespace(const struct account *account, int proc, uid_t uid, gid_t gid, int *namespace,
                      cloche_error *error)
{
        alignas(16) char stack[8192];
        char name[16];
        /* The child must stay: once it has ended, its files in /proc belong to the host's root. */
        pid_t child = clone(wait_to_be_killed, stack + sizeof stack,
                            CLONE_NEWUSER | CLONE_VM | CLONE_FILES | SIGCHLD, NULL);

        if (child < 0)
                return fail_in_namespaces(error, "cannot create a user namespace");
        snprintf(name, sizeof name, "%d", child);
        scoped_fd int process = openat(proc, name, O_PATH | O_CLOEXEC);
        int result = 0;
        if (process < 0 || write_maps(process, account, uid, gid) < 0 ||
            (*namespace = openat(process, "ns/user", O_RDONLY | O_CLOEXEC)) < 0)
                result = fail_to_become(account, error);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        return result;
}

int account_enter(const struct account *account, int namespace, cloche_error *error)
{
        /* Only a process with one thread may enter a user namespace, and a joined thread lingers for a
         * moment. */
        while (unshare(CLONE_THREAD) < 0 && errno == EINVAL)
                sched_yield();
        if ((!account->keeps_groups && getgroups(0, NULL) != 0 && setgroups(0, NULL) < 0) ||
            setns(namespace, CLONE_NEWUSER) < 0 || set_ids(account->inner_uid, account->inner_gid) < 0)
                return fail_to_become(account, error);
        return 0;
}
