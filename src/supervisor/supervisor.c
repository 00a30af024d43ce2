#include "supervisor/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/socket.h"
#include "supervisor/descendants.h"
#include "supervisor/start.h"

struct supervision {
        const struct job *job;
        pid_t worker; /* also its process group */
        enum {
                RUNNING,
                STOPPING, /* TERM was sent, and the whole tree has until the deadline */
                OVER,
        } state;
        bool worker_ended;
        uint64_t deadline;
        int forwarded; /* the last signal that came from the caller */
        struct limiter limiter;
        struct outcome outcome;
};

int detach_from_caller(cloche_error *error)
{
        sigset_t all;

        sigfillset(&all);
        /* A process that process_spawn started leads a session already. */
        if (sigprocmask(SIG_SETMASK, &all, NULL) < 0 || signal(SIGCHLD, SIG_DFL) == SIG_ERR ||
            (setsid() < 0 && getsid(0) != getpid()) || prctl(PR_SET_DUMPABLE, 0) < 0 ||
            prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
                return fail_errno(error, "cannot detach the supervisor");
        umask(0);
        return 0;
}

static void begin_stopping(struct supervision *watch, cloche_reason reason)
{
        if (watch->state != RUNNING)
                return;
        watch->state = STOPPING;
        watch->outcome.reason = reason;
        if (!run_killer(watch->job, watch->worker, SIGTERM))
                signal_descendants(watch->job->sandboxed, SIGTERM);
        /* A stopped process would never see it. */
        signal_descendants(watch->job->sandboxed, SIGCONT);
        watch->deadline = clock_now() + watch->job->grace;
}

static void give_up(struct supervision *watch, cloche_reason reason)
{
        if (watch->state == RUNNING)
                watch->outcome.reason = reason;
        if (!watch->worker_ended)
                run_killer(watch->job, watch->worker, SIGKILL);
        watch->state = OVER;
}

static void on_request(struct supervision *watch)
{
        struct request request;

        if (recv(FD_CHANNEL, &request, sizeof request, MSG_WAITALL) != sizeof request) {
                give_up(watch, CLOCHE_CANCELLED);
        } else if (request.kind == REQUEST_CANCEL) {
                begin_stopping(watch, CLOCHE_CANCELLED);
        } else if (!watch->worker_ended) {
                watch->forwarded = request.signal;
                if (run_killer(watch->job, watch->worker, request.signal))
                        return;
                /* The worker may have moved on to another group. */
                if (kill(-watch->worker, request.signal) < 0)
                        kill(watch->worker, request.signal);
        }
}

static void note_status(void *context, pid_t pid, int status)
{
        struct supervision *watch = context;

        if (pid != watch->worker || watch->worker_ended)
                return;
        if (WIFSTOPPED(status)) {
                /* Without waiting: the caller may be waiting to send, and not polling. */
                send(FD_CHANNEL, &(struct report){ .kind = REPORT_STOPPED }, sizeof(struct report),
                     MSG_NOSIGNAL | MSG_DONTWAIT);
                return;
        }
        watch->worker_ended = true;
        watch->outcome.wait_status = status;
        if (watch->state != RUNNING)
                return;
        watch->state = OVER;
        watch->outcome.reason = WIFEXITED(status)                      ? CLOCHE_EXITED
                                : WTERMSIG(status) == watch->forwarded ? CLOCHE_CANCELLED
                                                                       : CLOCHE_SIGNALED;
        if (limiter_explains(&watch->limiter, status, &watch->outcome.limit))
                watch->outcome.reason = CLOCHE_LIMIT;
}

static void on_children(struct supervision *watch, int signals)
{
        struct signalfd_siginfo ignored;

        if (read(signals, &ignored, sizeof ignored) > 0 && !reap_children(note_status, watch))
                watch->state = OVER;
}

static void on_deadline(struct supervision *watch)
{
        if (watch->state == RUNNING)
                begin_stopping(watch, CLOCHE_TIMEOUT);
        else
                give_up(watch, CLOCHE_TIMEOUT);
}

static int watch_over(struct supervision *watch, int signals, cloche_error *error)
{
        while (watch->state != OVER) {
                struct pollfd events[] = { { .fd = signals, .events = POLLIN },
                                           { .fd = FD_CHANNEL, .events = POLLIN },
                                           { .fd = FD_CALLER, .events = POLLIN } };

                uint64_t next = MIN(watch->deadline, watch->limiter.next_check);

                if (poll(events, COUNT(events), milliseconds_until(next)) < 0 && errno != EINTR)
                        return fail_errno(error, "cannot watch the worker");
                if (events[0].revents)
                        on_children(watch, signals);
                if (watch->state == OVER)
                        break;
                if (events[2].revents)
                        give_up(watch, CLOCHE_CANCELLED);
                else if (events[1].revents)
                        on_request(watch);
                else if (clock_now() >= watch->deadline)
                        on_deadline(watch);
                else if (clock_now() >= next && limiter_check(&watch->limiter, &watch->outcome.limit))
                        give_up(watch, CLOCHE_LIMIT);
        }
        return 0;
}

static uint64_t nanoseconds(struct timeval time)
{
        return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * 1000;
}

static int run(struct job *job, struct outcome *outcome, cloche_error *error)
{
        struct supervision watch = { .job = job };
        struct rusage before = { 0 }, usage = { 0 };
        sigset_t children;

        sigemptyset(&children);
        sigaddset(&children, SIGCHLD);
        int signals = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
        if (signals < 0)
                return fail_errno(error, "cannot watch the worker");
        TRY(prepare_for_worker(job, error));
        limiter_start(&watch.limiter, job);

        getrusage(RUSAGE_CHILDREN, &before);
        uint64_t start = clock_now();
        watch.deadline = job->timeout ? start + job->timeout : NEVER;
        int result = start_worker(job, &watch.limiter, &watch.worker, error) < 0
                             ? -1
                             : watch_over(&watch, signals, error);
        end_descendants(job->sandboxed, note_status, &watch);
        TRY(result);
        if (!watch.worker_ended)
                return fail(error,
                            "cannot end the worker, which runs as another user; give it an --exec-killer");

        getrusage(RUSAGE_CHILDREN, &usage);
        *outcome = watch.outcome;
        memcpy(outcome->mechanisms, watch.limiter.mechanisms, sizeof outcome->mechanisms);
        outcome->backend = job->backend;
        outcome->wall_ns = clock_now() - start;
        outcome->user_ns = nanoseconds(usage.ru_utime) - nanoseconds(before.ru_utime);
        outcome->system_ns = nanoseconds(usage.ru_stime) - nanoseconds(before.ru_stime);
        outcome->max_rss_bytes = (uint64_t)usage.ru_maxrss * 1024;
        return 0;
}

/* The last process to leave a mount namespace takes it apart, and the caller would wait for that, the longer
 * the more the worker left in memory. A socket that holds itself and the namespace is garbage once this
 * process has gone, and the kernel collects it in the background. */
static void leave_mounts_to_the_kernel(void)
{
        int ends[2], namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);

        if (namespace >= 0 && socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends) == 0)
                send_descriptors(ends[0], (int[]){ ends[1], namespace }, 2);
}

void supervise(struct job *job)
{
        struct report report = { .kind = REPORT_ENDED };
        cloche_error error;

        if (run(job, &report.outcome, &error) < 0)
                report_failure(&error);
        report_send(&report);
        if (job->sandboxed)
                leave_mounts_to_the_kernel();
        _exit(0);
}
