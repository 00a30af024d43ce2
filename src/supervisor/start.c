#include "supervisor/start.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/process.h"
#include "network/network.h"
#include "supervisor/channel.h"

enum {
        KILLER_PATIENCE_MS = 1000,
};

static int write_secret_file(int directory, const struct secret_file *file)
{
        scoped_fd int fd = openat(directory, file->path + 1, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

        return fd < 0 ? -1 : write_all(fd, file->content, strlen(file->content));
}

static int fill_private_directory(const struct job *job, cloche_error *error)
{
        scoped_fd int directory = open(job->private_directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

        if (directory < 0)
                return fail_errno(error, "cannot enter the private directory %s", job->private_directory);
        /* A volume may have brought some of them, or be read-only. */
        list_each (path, &job->directories)
                if (mkdirat(directory, *path + 1, 0700) < 0 && errno != EEXIST && errno != EROFS)
                        return fail_errno(error, "cannot create a private directory in %s",
                                          job->private_directory);
        list_each (file, &job->secret_files)
                if (write_secret_file(directory, file) < 0)
                        return fail_errno(error, "cannot write the secret file {worker}%s", file->path);
        return 0;
}

int prepare_for_worker(const struct job *job, cloche_error *error)
{
        struct pollfd caller = { .fd = FD_CHANNEL, .events = POLLRDHUP };

        TRY(fill_private_directory(job, error));
        if (chdir(job->working_directory) < 0)
                return fail_errno(error, "cannot start in %s", job->working_directory);
        if (job->ports.count)
                TRY(network_listen(FD_RELAY, job->ports.items, job->ports.count, error));
        /* The supervisor leads the session, so that the worker's group is no orphan and Ctrl-Z can stop it.
         */
        if (job->terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)
                return fail_errno(error, "cannot take the worker's terminal");
        if (close_range(FD_RELAY, FD_TERMINAL, 0) < 0 ||
            close_range(job->protocol ? FD_CHANNEL : FD_PROTOCOL_READ, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
                return fail_errno(error, "cannot keep descriptors from the worker");
        return poll(&caller, 1, 0) > 0 ? fail(error, "the caller has gone") : 0;
}

/* By system call, because libc refuses to touch the two signals that it uses itself. */
static int reset_signals(void)
{
        static const unsigned long default_action[4], no_signals;

        for (int number = 1; number < NSIG; number++)
                if (number != SIGKILL && number != SIGSTOP)
                        TRY(syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof no_signals));
        return (int)syscall(SYS_rt_sigprocmask, SIG_SETMASK, &no_signals, NULL, sizeof no_signals);
}

static int set_soft_limit(__rlimit_resource_t resource, uint64_t value)
{
        struct rlimit limit;

        TRY(getrlimit(resource, &limit));
        limit.rlim_cur = value;
        return setrlimit(resource, &limit);
}

static int set_soft_limits(const struct job *job)
{
        /* A core file would hold the worker's secrets. It can still ask for one itself. */
        TRY(set_soft_limit(RLIMIT_CORE, 0));
        return job->descriptor_limit ? set_soft_limit(RLIMIT_NOFILE, job->descriptor_limit) : 0;
}

struct start_failure {
        int number;
        bool in_exec;
};

/* Runs on the supervisor's memory until it executes the worker. */
static _Noreturn void become_worker(const struct job *job, const struct limiter *limiter,
                                    volatile struct start_failure *failure)
{
        umask(job->umask);
        if (setpgid(0, 0) == 0 && (!job->terminal || tcsetpgrp(STDIN_FILENO, getpid()) == 0) &&
            set_soft_limits(job) == 0 && limiter_bind(limiter) == 0 && reset_signals() == 0) {
                execve(job->command.items[0], (char *const *)job->command.items,
                       (char *const *)job->environment.items);
                failure->in_exec = true;
        }
        failure->number = errno;
        _exit(CLOCHE_STATUS_FAILED);
}

static int fail_to_execute(const char *program, int number, cloche_error *error)
{
        bool missing = number == ENOENT || number == ENOTDIR;

        error_set(error, number, "cannot run %s", program);
        if (number == E2BIG)
                return fail_advising(error, "pass large values with --secret-as-file or in a file");
        if (number == ENOMEM || number == EAGAIN || number == EMFILE || number == ENFILE)
                return -1;
        error->status = missing ? CLOCHE_STATUS_NOT_FOUND : CLOCHE_STATUS_NOT_EXECUTABLE;
        if (missing && access(program, F_OK) == 0)
                return fail_advising(error,
                                     "its interpreter or loader is missing; show that with --tool or --read");
        return number == ENOEXEC ? fail_advising(error, "a script needs a #! line") : -1;
}

int start_worker(struct job *job, const struct limiter *limiter, pid_t *pid, cloche_error *error)
{
        volatile struct start_failure failure = { 0 };
        // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): posix_spawn cannot do these steps
        pid_t child = vfork();

        if (child == 0)
                become_worker(job, limiter, &failure); // NOLINT(clang-analyzer-unix.Vfork): only system calls
        if (child < 0)
                return fail_errno(error, "cannot start the worker");
        *pid = child;
        job_forget_values(job);
        if (failure.in_exec)
                return fail_to_execute(job->command.items[0], failure.number, error);
        errno = failure.number;
        if (failure.number)
                return fail_errno(error, "cannot prepare the worker's process");
        return release_descriptors(STDIN_FILENO, FD_PROTOCOL_WRITE, error);
}

bool run_killer(const struct job *job, pid_t group, int signal)
{
        char number[16];
        struct pollfd killer = { .events = POLLIN };

        if (!job->killer || (signal != SIGTERM && signal != SIGINT && signal != SIGKILL))
                return false;
        snprintf(number, sizeof number, "%d", group);
        struct command command = { .path = job->killer,
                                   .arguments = (const char *[]){ job->killer, number, sigabbrev_np(signal),
                                                                  NULL },
                                   .fds = (int[]){ -1, -1, -1 },
                                   .fd_count = 3 };
        if (process_spawn(&command, &killer.fd, NULL) < 0)
                return false;
        if (poll(&killer, 1, KILLER_PATIENCE_MS) > 0)
                return process_reap(&killer.fd) == 0;
        process_signal(killer.fd, SIGKILL);
        close(killer.fd);
        return false;
}
