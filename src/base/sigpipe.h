/* Keeps SIGPIPE from the host while this thread writes, without touching the host's dispositions:
 *
 *      scoped(sigpipe_release) struct sigpipe_hold hold = sigpipe_hold(); */
#pragma once

#include <errno.h>
#include <signal.h>

struct sigpipe_hold {
        sigset_t pipe, before;
};

static inline struct sigpipe_hold sigpipe_hold(void)
{
        struct sigpipe_hold hold;

        sigemptyset(&hold.pipe);
        sigaddset(&hold.pipe, SIGPIPE);
        pthread_sigmask(SIG_BLOCK, &hold.pipe, &hold.before);
        errno = 0;
        return hold;
}

static inline void sigpipe_release(struct sigpipe_hold *hold)
{
        int number = errno;

        if (sigismember(&hold->before, SIGPIPE))
                return;
        if (number == EPIPE)
                sigtimedwait(&hold->pipe, NULL, &(struct timespec){ 0 });
        pthread_sigmask(SIG_SETMASK, &hold->before, NULL);
        errno = number;
}
