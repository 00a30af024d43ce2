#include "broker/landlock/fifos.h"

#include <pthread.h>
#include <signal.h>

enum {
        INTERRUPTING_SIGNAL = SIGVTALRM,
        MICROSECONDS_TO_LEAVE = 100,
};

struct waiter {
        const struct call *call;
        pthread_t thread;
        struct waiter *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct waiter *waiters;

/* Says whether any thread still waits for a caller that has gone. */
static bool interrupt_orphans(void)
{
        bool found = false;

        pthread_mutex_lock(&lock);
        for (const struct waiter *waiter = waiters; waiter; waiter = waiter->next)
                if (!call_is_valid(waiter->call))
                        found |= pthread_kill(waiter->thread, INTERRUPTING_SIGNAL) == 0;
        pthread_mutex_unlock(&lock);
        return found;
}

static void interrupt(int signal)
{
        (void)signal;
}

static void accept_interruptions(int how)
{
        sigset_t signals;

        sigemptyset(&signals);
        sigaddset(&signals, INTERRUPTING_SIGNAL);
        pthread_sigmask(how, &signals, NULL);
}

static void enter(struct waiter *waiter)
{
        sigaction(INTERRUPTING_SIGNAL, &(struct sigaction){ .sa_handler = interrupt }, NULL);
        accept_interruptions(SIG_UNBLOCK);
        pthread_mutex_lock(&lock);
        waiter->next = waiters;
        waiters = waiter;
        pthread_mutex_unlock(&lock);
}

static void leave(const struct waiter *waiter)
{
        const int cause = errno;
        struct waiter **link = &waiters;

        pthread_mutex_lock(&lock);
        while (*link != waiter)
                link = &(*link)->next;
        *link = waiter->next;
        pthread_mutex_unlock(&lock);
        accept_interruptions(SIG_BLOCK);
        errno = cause;
}

/* The next opener clears up, since nothing tells the broker of a caller's death. */
int open_fifo(const struct call *call, const struct found_file *file, int flags)
{
        struct waiter waiter = { .call = call, .thread = pthread_self() };
        int fd;

        call_may_block(call);
        while (interrupt_orphans())
                usleep(MICROSECONDS_TO_LEAVE);
        enter(&waiter);
        do
                fd = openat(enclosure_of(call)->descriptors, numeral_of(file->fd).text, flags);
        while (fd < 0 && errno == EINTR && call_is_valid(call));
        leave(&waiter);
        return fd;
}
