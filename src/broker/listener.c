#include "broker/listener.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "broker/filter.h"
#include "broker/threads.h"

/* Since Linux 6.6. */
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

enum {
        MOST_THREADS = 1024,
        /* After so many calls in a row that had to wait, one more thread joins in. */
        BACKLOG = 8,
        WAKING_SIGNAL = SIGURG,
};

/* How long a handler may take before other calls get a thread of their own. */
#define PATIENCE (2 * MILLISECOND)

struct listener {
        int fd;
        const call_rule_list *rules;
        const struct call_context *context;
        atomic_int holders, started, known;
        atomic_int receiving, standing_by; /* numbers of threads */
        atomic_uint progress;              /* counts the calls that were received */
        atomic_bool is_synchronous, is_resting, is_wanted, is_over;
        pthread_mutex_t watch; /* held by the first of those that stand by */
        sem_t alarm;           /* wakes that one */
        _Atomic pid_t threads[MOST_THREADS];
};

struct listener *listener_new(int fd, const call_rule_list *rules, const struct call_context *context)
{
        struct listener *listener = calloc(1, sizeof *listener);

        if (!listener) {
                close(fd);
                return NULL;
        }
        listener->fd = fd;
        listener->rules = rules;
        listener->context = context;
        listener->holders = 1;
        pthread_mutex_init(&listener->watch, NULL);
        sem_init(&listener->alarm, false, 0);
        return listener;
}

static void let_go(struct listener *listener)
{
        if (--listener->holders > 0)
                return;
        close(listener->fd);
        free(listener);
}

static verdict judge(const call_rule_list *rules, struct call *call)
{
        list_each (entry, rules) {
                const struct call_rule *rule = call->rule = *entry;

                if (rule->number != call->number || !rule_matches(rule, call->arguments))
                        continue;
                if (!rule->handler)
                        return rule->error || rule->is_skipped ? -rule->error : VERDICT_CONTINUE;
                verdict decided = rule->handler(call);
                if (decided != VERDICT_PASS)
                        return decided;
        }
        return VERDICT_CONTINUE;
}

static void answer(struct listener *listener, const struct seccomp_notif *notice)
{
        struct call call = { .number = notice->data.nr,
                             .thread = (pid_t)notice->pid,
                             .context = listener->context,
                             .listener = listener->fd,
                             .served_by = listener,
                             .id = notice->id };

        memcpy(call.arguments, notice->data.args, sizeof call.arguments);
        verdict decided = judge(listener->rules, &call);
        if (decided != VERDICT_GIVEN)
                call_answer(&call, decided);
}

void listener_answer(struct listener *listener)
{
        struct seccomp_notif notice = { 0 };

        /* If the call has been withdrawn, this fails and does not wait. */
        if (ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_RECV, &notice) == 0)
                answer(listener, &notice);
}

static int events_of(const struct listener *listener)
{
        struct pollfd event = { .fd = listener->fd, .events = POLLIN };

        return poll(&event, 1, 0) > 0 ? event.revents : 0;
}

/* ENOENT says that a call was withdrawn, or that the last process has gone. */
static bool await_call(struct listener *listener, struct seccomp_notif *notice)
{
        int result;

        listener->receiving++;
        do {
                *notice = (struct seccomp_notif){ 0 };
                result = ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_RECV, notice);
        } while (result < 0 && (errno == EINTR || (errno == ENOENT && !(events_of(listener) & POLLHUP))));
        listener->progress++;
        listener->receiving--;
        return result == 0;
}

/* With synchronous wake-ups, a caller and a thread take turns on one processor, which is twice as fast. But a
 * call that had to wait came from another processor, and such an answer would pull its caller over to this
 * one. */
static void choose_wake_ups(struct listener *listener, bool synchronous)
{
        if (atomic_exchange(&listener->is_synchronous, synchronous) != synchronous)
                ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_SET_FLAGS,
                      synchronous ? SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP : 0);
}

static void ask_for_help(struct listener *listener)
{
        if (!listener->receiving && !atomic_exchange(&listener->is_wanted, true))
                sem_post(&listener->alarm);
}

void call_may_block(const struct call *call)
{
        ask_for_help(call->served_by);
}

/* Answers calls until another thread waits for the next one. Returns false if no more will come. */
static bool answer_calls(struct listener *listener)
{
        struct seccomp_notif notice;
        unsigned queued = 0;

        do {
                queued = events_of(listener) & POLLIN ? queued + 1 : 0;
                choose_wake_ups(listener, !queued);
                if (!await_call(listener, &notice))
                        return false;
                if (atomic_exchange(&listener->is_resting, false))
                        sem_post(&listener->alarm);
                if (queued && queued % BACKLOG == 0)
                        ask_for_help(listener);
                answer(listener, &notice);
        } while (!listener->receiving);
        return true;
}

/* Looks in from time to time while calls come, and sleeps while none do. */
static void await_need(struct listener *listener)
{
        while (!listener->is_over && !atomic_exchange(&listener->is_wanted, false)) {
                unsigned progress = listener->progress;
                uint64_t due = clock_now() + PATIENCE;
                const struct timespec deadline = { (time_t)(due / SECOND), (long)(due % SECOND) };

                if (sem_clockwait(&listener->alarm, CLOCK_MONOTONIC, &deadline) == 0 ||
                    listener->progress != progress)
                        continue;
                /* This is set first, so that a call which comes after the check below rings the alarm. */
                listener->is_resting = true;
                if (!listener->receiving)
                        return;
                sem_wait(&listener->alarm);
        }
}

static int add_thread(struct listener *listener);

static void stand_by(struct listener *listener)
{
        pthread_mutex_lock(&listener->watch);
        await_need(listener);
        pthread_mutex_unlock(&listener->watch);
        /* If no thread can be had, other calls wait for this one's. */
        if (--listener->standing_by == 0 && !listener->is_over)
                add_thread(listener);
}

static void *serve(void *argument)
{
        struct listener *listener = argument;
        sigset_t waking;

        sigemptyset(&waking);
        sigaddset(&waking, WAKING_SIGNAL);
        pthread_sigmask(SIG_UNBLOCK, &waking, NULL);
        listener->threads[listener->known++] = gettid();
        for (stand_by(listener); answer_calls(listener); stand_by(listener))
                listener->standing_by++;
        listener->is_over = true;
        sem_post(&listener->alarm);
        let_go(listener);
        return NULL;
}

static int add_thread(struct listener *listener)
{
        listener->holders++;
        listener->standing_by++;
        if (++listener->started <= MOST_THREADS && start_broker_thread(serve, listener) == 0)
                return 0;
        listener->started--;
        listener->standing_by--;
        listener->holders--;
        return -1;
}

static void wake(int signal)
{
        (void)signal;
}

int listener_serve(struct listener *listener)
{
        TRY(sigaction(WAKING_SIGNAL, &(struct sigaction){ .sa_handler = wake, .sa_flags = SA_RESTART },
                      NULL));
        listener->is_wanted = true;
        return add_thread(listener);
}

/* Before Linux 6.11, a thread goes on waiting when the last process has gone. The signal makes it ask again,
 * and by then the descriptor is the supervisor's standard input, /dev/null. */
void listener_retire(struct listener *listener)
{
        dup3(STDIN_FILENO, listener->fd, O_CLOEXEC);
        for (int i = 0; i < listener->known; i++)
                tgkill(getpid(), listener->threads[i], WAKING_SIGNAL);
        let_go(listener);
}
