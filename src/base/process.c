#include "base/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/scoped.h"

/* `copies` receives sources that had to move out of the way of another's target. */
static int arrange_fds(const struct process_start *start, posix_spawn_file_actions_t *actions, int *copies)
{
        int number = 0;

        for (int target = 0; target < start->fd_count && !number; target++) {
                int source = start->fds[target];

                if (source >= 0 && source < target) {
                        source = copies[target] = fcntl(source, F_DUPFD_CLOEXEC, start->fd_count);
                        if (source < 0)
                                return errno;
                }
                number = source < 0
                                 ? posix_spawn_file_actions_addopen(actions, target, "/dev/null", O_RDWR, 0)
                                 : posix_spawn_file_actions_adddup2(actions, source, target);
        }
        return number ? number : posix_spawn_file_actions_addclosefrom_np(actions, start->fd_count);
}

static int spawn(const struct process_start *start, const posix_spawn_file_actions_t *actions, pid_t *pid)
{
        const char *const just_path[] = { start->path, NULL };
        posix_spawnattr_t attributes;
        sigset_t signals;

        posix_spawnattr_init(&attributes);
        posix_spawnattr_setflags(&attributes,
                                 POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
        sigfillset(&signals);
        posix_spawnattr_setsigdefault(&attributes, &signals);
        sigemptyset(&signals);
        posix_spawnattr_setsigmask(&attributes, &signals);
        return posix_spawn(pid, start->path, actions, &attributes,
                           (char *const *)(start->arguments ? start->arguments : just_path),
                           (char *const *)(start->environment ? start->environment : just_path + 1));
}

int process_spawn(const struct process_start *start, int *pidfd, cloche_error *error)
{
        posix_spawn_file_actions_t actions;
        size_t size = (size_t)start->fd_count * sizeof(int);
        scoped_free int *copies = malloc(size);
        pid_t pid = 0;

        if (!copies)
                return fail_memory(error);
        memset(copies, -1, size);
        posix_spawn_file_actions_init(&actions);
        int number = arrange_fds(start, &actions, copies);
        if (!number)
                number = spawn(start, &actions, &pid);
        posix_spawn_file_actions_destroy(&actions);
        for (int i = 0; i < start->fd_count; i++)
                close_fd(&copies[i]);

        if (!number && (*pidfd = pidfd_open(pid, 0)) < 0 && errno != ESRCH) {
                number = errno;
                kill(pid, SIGKILL);
                TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
        }
        if (!number)
                return 0;
        error_set(error, number, "cannot start %s", start->path);
        error_classify(error, CLOCHE_ERROR_SYSTEM);
        return -1;
}

pid_t process_clone(unsigned long flags, int *pidfd)
{
        return (pid_t)syscall(SYS_clone, flags | CLONE_PIDFD | SIGCHLD, NULL, pidfd, NULL, NULL);
}

void process_signal(int pidfd, int signal)
{
        if (pidfd >= 0)
                pidfd_send_signal(pidfd, signal, NULL, 0);
}

int process_reap(int *pidfd)
{
        scoped_fd int fd = take_fd(pidfd);
        siginfo_t child;

        if (fd < 0 || TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)fd, &child, WEXITED | __WALL)) < 0)
                return -1;
        return child.si_code == CLD_EXITED ? child.si_status : 128 + child.si_status;
}

bool locate_beside(const char *name, char *path)
{
        static const char *const places[] = { "", "../libexec/cloche/" };
        struct stat module, helper;
        Dl_info object;
        bool shared = dladdr((void *)locate_beside, &object) && strstr(object.dli_fname, "libcloche.so");

        if (!realpath(shared ? object.dli_fname : "/proc/self/exe", path) || stat(path, &module) < 0)
                return false;
        char *last = strrchr(path, '/') + 1;
        for (size_t i = 0; i < COUNT(places); i++) {
                snprintf(last, (size_t)(path + PATH_MAX - last), "%s%s", places[i], name);
                if (stat(path, &helper) == 0 && helper.st_uid == module.st_uid)
                        return true;
        }
        return false;
}

int helper_locate(const char *name, char *path, cloche_error *error)
{
        if (locate_beside(name, path))
                return 0;
        snprintf(path, PATH_MAX, "%s/%s", HELPER_DIRECTORY, name);
        if (access(path, X_OK) == 0)
                return 0;
        error_set(error, errno, "cannot find the helper %s", path);
        error_classify(error, CLOCHE_ERROR_SYSTEM);
        return fail_advising(error, "install Cloche whole, or keep its helpers beside it");
}

int enter_namespace(int namespace, int kind)
{
        scoped_fd int owner = ioctl(namespace, NS_GET_USERNS);

        return owner < 0 || setns(owner, CLONE_NEWUSER) < 0 ? -1 : setns(namespace, kind);
}
