#include "broker/listener.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

#include "broker/filter.h"

/* Since Linux 6.6. */
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

enum {
        MOST_THREADS = 1024,
        STACK_SIZE = 512 * 1024,
        WAKING_SIGNAL = SIGURG,
};

struct listener {
        int fd;
        const call_rule_list *rules;
        const struct call_context *context;
        atomic_int holders, waiting, started, known;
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

static void answer(const struct listener *listener, const struct seccomp_notif *notice)
{
        struct call call = { .number = notice->data.nr,
                             .thread = (pid_t)notice->pid,
                             .context = listener->context,
                             .listener = listener->fd,
                             .id = notice->id };

        memcpy(call.arguments, notice->data.args, sizeof call.arguments);
        verdict decided = judge(listener->rules, &call);
        if (decided != VERDICT_GIVEN)
                call_answer(&call, decided);
}

static bool has_no_callers(const struct listener *listener)
{
        return poll(&(struct pollfd){ .fd = listener->fd }, 1, 0) > 0;
}

/* ENOENT says that a call was withdrawn, or that the last process has gone. */
static bool await_call(const struct listener *listener, struct seccomp_notif *notice)
{
        do {
                *notice = (struct seccomp_notif){ 0 };
                if (ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_RECV, notice) == 0)
                        return true;
        } while (errno == EINTR || (errno == ENOENT && !has_no_callers(listener)));
        return false;
}

static int add_thread(struct listener *listener);

static void *serve(void *argument)
{
        struct listener *listener = argument;
        struct seccomp_notif notice;
        sigset_t waking;

        sigemptyset(&waking);
        sigaddset(&waking, WAKING_SIGNAL);
        pthread_sigmask(SIG_UNBLOCK, &waking, NULL);
        listener->threads[listener->known++] = gettid();
        while (await_call(listener, &notice)) {
                /* If no thread can be had, the next call waits for this one. */
                if (--listener->waiting == 0)
                        add_thread(listener);
                answer(listener, &notice);
                listener->waiting++;
        }
        let_go(listener);
        return NULL;
}

int start_broker_thread(void *(*run)(void *), void *argument)
{
        scoped(pthread_attr_destroy) pthread_attr_t attributes;
        pthread_t thread;

        pthread_attr_init(&attributes);
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
        pthread_attr_setstacksize(&attributes, STACK_SIZE);
        errno = pthread_create(&thread, &attributes, run, argument);
        return errno ? -1 : 0;
}

static int add_thread(struct listener *listener)
{
        listener->holders++;
        listener->waiting++;
        if (++listener->started <= MOST_THREADS && start_broker_thread(serve, listener) == 0)
                return 0;
        listener->started--;
        listener->waiting--;
        listener->holders--;
        return -1;
}

static void wake(int signal)
{
        (void)signal;
}

int listener_serve(struct listener *listener)
{
        /* The caller and the thread then take turns on one processor, which is several times as fast. */
        ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
        TRY(sigaction(WAKING_SIGNAL, &(struct sigaction){ .sa_handler = wake, .sa_flags = SA_RESTART },
                      NULL));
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
