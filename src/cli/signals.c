#include "cli/signals.h"

#include <stdatomic.h>

#include "base/scoped.h"

static const int forwarded[] = { SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH, SIGTSTP };

static _Atomic(cloche_worker *) recipient;
static volatile sig_atomic_t asked_to_stop;

static void change_mask(int how)
{
        sigset_t set;

        sigemptyset(&set);
        for (size_t i = 0; i < COUNT(forwarded); i++)
                sigaddset(&set, forwarded[i]);
        sigprocmask(how, &set, NULL);
}

static void forward(int number)
{
        static volatile sig_atomic_t came_too_late;
        cloche_worker *worker = recipient;

        if (number == SIGTSTP)
                asked_to_stop = true;
        /* Signal 0 only asks whether it is still there. */
        if (worker && cloche_signal(worker, number == SIGTERM ? 0 : number)) {
                if (number == SIGTERM)
                        cloche_cancel(worker);
                return;
        }
        /* The worker has ended. Its last output and its record get a moment, in case nobody takes that
         * output. */
        if (number != SIGWINCH && number != SIGTSTP && !came_too_late) {
                came_too_late = true;
                alarm(2);
        }
}

void signals_hold(void)
{
        change_mask(SIG_BLOCK);
}

void signals_forward_to(cloche_worker *worker)
{
        struct sigaction action = { .sa_handler = worker ? forward : SIG_DFL, .sa_flags = SA_RESTART },
                         before;

        recipient = worker;
        for (size_t i = 0; i < COUNT(forwarded); i++)
                /* As nohup asks. */
                if (forwarded[i] != SIGHUP || sigaction(SIGHUP, NULL, &before) < 0 ||
                    before.sa_handler != SIG_IGN)
                        sigaction(forwarded[i], &action, NULL);
        change_mask(SIG_UNBLOCK);
}

void signals_follow_stop(cloche_worker *worker)
{
        bool by_key = cloche_worker_has_terminal(worker) && !asked_to_stop;
        struct sigaction handler;

        if (!cloche_worker_stopped(worker) || (!by_key && !asked_to_stop))
                return;
        cloche_suspend(worker);
        sigaction(SIGTSTP, &(struct sigaction){ .sa_handler = SIG_DFL }, &handler);
        /* Ctrl-Z went to the worker's terminal; the caller's would have stopped this whole job. */
        kill(by_key ? 0 : getpid(), SIGTSTP);
        sigaction(SIGTSTP, &handler, NULL);
        asked_to_stop = false;
        cloche_resume(worker);
}
