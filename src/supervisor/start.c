#include "supervisor/start.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"
#include "broker/broker.h"
#include "plan/program.h"
#include "supervisor/descendants.h"
#include "supervisor/furnish.h"

int prepare_sandbox(struct supervisor_order *order, cloche_error *error)
{
        TRY(furnish_sandbox(order, error));
        if (!order->listens)
                TRY(network_listen(order->relay, &order->network, error));
        return network_furnish(order->relay, &order->network,
                               order->sandboxed ? NULL : order->private_directory, error);
}

static int set_soft_limit(__rlimit_resource_t resource, uint64_t value)
{
        struct rlimit limit;

        TRY(getrlimit(resource, &limit));
        limit.rlim_cur = value;
        return setrlimit(resource, &limit);
}

static const unsigned long no_signals;

int prepare_inheritance(cloche_error *error)
{
        static const unsigned long default_action[4];

        /* This uses the raw system call, because libc refuses to touch the two signals that it uses
         * itself. */
        for (int number = 1; number < NSIG; number++)
                if (number != SIGKILL && number != SIGSTOP &&
                    syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof no_signals) < 0)
                        return fail_errno(error, "cannot reset the signals");
        /* A core file would hold the worker's secrets. The worker can still raise the limit itself. */
        return set_soft_limit(RLIMIT_CORE, 0) < 0 ? fail_errno(error, "cannot turn core files off") : 0;
}

/* The supervisor's own 0 to 2 are /dev/null, and stay where the order has no descriptor. */
static int place_descriptors(const int given[WORKER_FD_COUNT])
{
        int fds[WORKER_FD_COUNT], count = given[PROTOCOL_READ_FD] < 0 ? PROTOCOL_READ_FD : WORKER_FD_COUNT;

        /* Descriptors are first moved out of the way, since one may occupy the number that another needs. */
        for (int i = 0; i < count; i++) {
                bool in_the_way = given[i] >= 0 && given[i] < count;

                fds[i] = given[i];
                if (in_the_way)
                        TRY(fds[i] = fcntl(given[i], F_DUPFD_CLOEXEC, count));
        }
        for (int i = 0; i < count; i++)
                if (fds[i] >= 0)
                        TRY(dup2(fds[i], i));
        return close_range((unsigned)count, ~0U, CLOSE_RANGE_CLOEXEC);
}

struct child {
        const struct command_order *order;
        const struct limiter *limiter;
        const struct broker *broker;
        uint64_t mark;
        mode_t umask;
        struct conditions conditions;
        volatile int failure; /* an errno */
        volatile bool failed_in_broker, failed_in_exec;
};

static void note_conditions(struct conditions *conditions)
{
        struct rlimit limit;

        for (int resource = 0; resource < RLIM_NLIMITS; resource++)
                if (rlimit_name(resource) && getrlimit((__rlimit_resource_t)resource, &limit) == 0)
                        conditions->soft_limits[resource] = limit.rlim_cur;
        conditions->niceness = getpriority(PRIO_PROCESS, 0);
}

static int prepare_child(struct child *child)
{
        const struct command_order *order = child->order;

        umask(child->umask);
        TRY(setpgid(0, 0));
        /* Before the descriptors move, since one of them may take the place of the cgroup's or the broker's.
         */
        if (child->limiter)
                TRY(limiter_bind(child->limiter));
        if (child->broker && broker_enter(child->broker) < 0) {
                child->failed_in_broker = true;
                return -1;
        }
        TRY(place_descriptors(order->fds));
        if (order->terminal)
                TRY(tcsetpgrp(STDIN_FILENO, getpid()));
        /* These limits come last, since a low one on open files would break the steps above. */
        if (child->limiter)
                TRY(rlimits_apply(&child->limiter->order->rlimits));
        if (order->has_record)
                note_conditions(&child->conditions);
        if (child->mark)
                TRY(take_mark(child->mark));
        return (int)syscall(SYS_rt_sigprocmask, SIG_SETMASK, &no_signals, NULL, sizeof no_signals);
}

/* May run on the supervisor's memory until it executes the program. */
static _Noreturn void become_worker(struct child *child)
{
        const struct command_order *order = child->order;

        if (prepare_child(child) == 0) {
                child->conditions.time = clock_now();
                execve(order->arguments.items[0], (char *const *)order->arguments.items,
                       (char *const *)order->environment.items);
                child->failed_in_exec = true;
        }
        child->failure = errno;
        _exit(CLOCHE_STATUS_FAILED);
}

static int fail_to_execute(const char *program, int number, cloche_error *error)
{
        bool missing = number == ENOENT || number == ENOTDIR;

        error_set(error, number, "cannot run %s", program);
        if (number == E2BIG)
                return fail_advising(error, "pass large values with --secret-as-file or in a file");
        if (is_shortage(number))
                return -1;
        error_classify(error, missing ? CLOCHE_ERROR_NOT_FOUND : CLOCHE_ERROR_NOT_EXECUTABLE);
        if (missing && access(program, F_OK) == 0)
                return fail_advising(error,
                                     "its interpreter or loader is missing; show that with --tool or --read");
        return number == ENOEXEC ? fail_advising(error, "a script needs a #! line") : -1;
}

/* The host cannot look into an engine's image or a running sandbox, so a bare name is still to be found. */
static int find_bare_program(const struct command_order *order, struct arena *arena, cloche_error *error)
{
        const char **program = &order->arguments.items[order->program_word], *directories = "";

        if (strchr(*program, '/'))
                return 0;
        list_each (variable, &order->environment)
                if (*variable && after(*variable, "PATH="))
                        directories = after(*variable, "PATH=");
        return arena_check(arena, find_program_in(arena, directories, *program, program, error), error);
}

static pid_t start_on_this_memory(struct child *child)
{
        // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): posix_spawn cannot do these steps
        pid_t started = vfork();

        if (started == 0)
                become_worker(child); // NOLINT(clang-analyzer-unix.Vfork): only system calls
        return started;
}

/* Forks in place of vfork, for an exact max_rss_bytes. A program inherits the high-water mark of the memory
 * that it replaces. A forked copy has touched next to nothing, so its mark is below any program's. */
static pid_t start_on_a_copy(struct child *child)
{
        struct child *shared =
                mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

        if (shared == MAP_FAILED)
                return -1;
        *shared = *child;
        pid_t started = (pid_t)syscall(SYS_clone, CLONE_VFORK | SIGCHLD, NULL, NULL, NULL, NULL);
        if (started == 0)
                become_worker(shared);
        *child = *shared;
        munmap(shared, sizeof *shared);
        return started;
}

static int fork_and_execute(struct child *child, bool on_a_copy, pid_t *pid, cloche_error *error)
{
        pid_t started = on_a_copy ? start_on_a_copy(child) : start_on_this_memory(child);

        if (started < 0)
                return fail_errno(error, "cannot start the worker");
        if (!child->failure) {
                *pid = started;
                return 0;
        }
        waitpid(started, NULL, 0);
        if (child->failed_in_exec)
                return fail_to_execute(child->order->arguments.items[0], child->failure, error);
        errno = child->failure;
        if (child->failed_in_broker)
                return broker_fail(error);
        return fail_errno(error, "cannot prepare the worker's process");
}

int start_process(const struct supervisor_order *sandbox, const struct command_order *order,
                  const struct limiter *limiter, uint64_t mark, struct started *started, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        struct child child = {
                .order = order,
                .limiter = limiter,
                .broker = sandbox->running_broker,
                .mark = mark,
                .umask = sandbox->umask,
        };

        TRY(furnish_command(sandbox, order, error));
        if (chdir(order->working_directory) < 0)
                return fail_errno(error, "cannot start in %s", order->working_directory);
        TRY(find_bare_program(order, &arena, error));
        /* The supervisor leads the session, so that the worker's group is no orphan and Ctrl-Z can stop it.
         */
        if (order->terminal && ioctl(order->fds[STDIN_FILENO], TIOCSCTTY, 0) < 0)
                return fail_errno(error, "cannot take the worker's terminal");
        TRY(fork_and_execute(&child, sandbox->is_recorded, &started->pid, error));
        started->conditions = child.conditions;
        return 0;
}
