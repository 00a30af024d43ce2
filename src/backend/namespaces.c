#include "backend/namespaces.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "backend/account.h"
#include "base/process.h"

static bool has_signs_of_trouble(void)
{
        struct statx settings = { 0 };

        /* A container covers this part of /proc, and the kernel then refuses a new one. */
        statx(AT_FDCWD, "/proc/sys", AT_NO_AUTOMOUNT, 0, &settings);
        return (settings.stx_attributes & STATX_ATTR_MOUNT_ROOT) || prctl(PR_GET_SECCOMP) > 0 ||
               namespaces_are_switched_off();
}

/* Exits with 1 if the host refuses. A shortage must not make the launch choose another back end. */
static int try_mounting(void *is_privileged)
{
        const bool has_failed = mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
                                mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0 ||
                                (*(bool *)is_privileged && unshare(CLONE_NEWUSER) < 0);

        return has_failed && !is_shortage(errno);
}

/* The child runs on this memory, so it must not run the host's signal handlers. It sends no SIGCHLD. */
static bool may_build_sandbox(bool is_privileged)
{
        const int flags =
                CLONE_VM | CLONE_VFORK | CLONE_NEWNS | CLONE_NEWPID | (is_privileged ? 0 : CLONE_NEWUSER);
        alignas(16) char stack[32 * 1024];
        sigset_t all, before;
        int status = 0;

        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        pid_t child = clone(try_mounting, stack + sizeof stack, flags, &is_privileged);
        bool may = child < 0 ? is_shortage(errno)
                             : waitpid(child, &status, __WCLONE) < 0 || status == 0 || status == SIGKILL;
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        return may;
}

static bool bubblewrap_works(void)
{
        static const char *const arguments[] = {
                SYSTEM_BWRAP, "--unshare-all", "--ro-bind",  "/",         "/",
                "--proc",     "/proc",         SYSTEM_BWRAP, "--version", NULL
        };
        static const int nowhere[] = { -1, -1, -1 };
        const struct process_start start = { SYSTEM_BWRAP, arguments, .fds = nowhere,
                                             .fd_count = COUNT(nowhere) };
        int process = -1;
        struct stat status;
        cloche_error error;

        /* The namespaces of a set-uid one belong to root, so the keeper could not guard the view. */
        if (stat(SYSTEM_BWRAP, &status) < 0 || status.st_mode & S_ISUID)
                return false;
        /* A seccomp filter would refuse bubblewrap too, so it is not tried under one. */
        if (prctl(PR_GET_SECCOMP) > 0 || access(SYSTEM_BWRAP, X_OK) < 0)
                return false;
        return process_spawn(&start, &process, &error) < 0 ? is_shortage(error.number)
                                                           : process_reap(&process) <= 0;
}

bool lacks_namespaces(const struct user *user)
{
        static atomic_bool has_lacked;
        struct account account;
        cloche_error error;

        if (has_lacked)
                return true;
        if (account_choose(user, true, false, &account, &error) < 0)
                return error.kind == CLOCHE_ERROR_UNSUPPORTED;
        if (!has_signs_of_trouble() || may_build_sandbox(account.route == ROUTE_PRIVILEGED) ||
            bubblewrap_works())
                return false;
        has_lacked = true;
        return true;
}
