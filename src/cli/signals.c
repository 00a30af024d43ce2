#include "cli/signals.h"

#include <fcntl.h>
#include <stdatomic.h>

#include "base/scoped.h"

static const int forwarded[] = { SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH, SIGTSTP };

static _Atomic(cloche_worker *) recipient;
static volatile sig_atomic_t asked_to_stop, interrupted_by_key, had_ended;

static void change_mask(int how)
{
        sigset_t set;

        sigemptyset(&set);
        /* The alarm must also cut short a message that is printed last. */
        if (how == SIG_UNBLOCK)
                sigaddset(&set, SIGALRM);
        for (size_t i = 0; i < COUNT(forwarded); i++)
                sigaddset(&set, forwarded[i]);
        sigprocmask(how, &set, NULL);
}

/* For what the command writes itself, such as a session's answers and its last message. */
static void abandon_output(int number)
{
        int saved = errno;

        (void)number;
        if (had_ended) {
                int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

                dup2(null, STDOUT_FILENO);
                dup2(null, STDERR_FILENO);
        } else {
                /* Signal 0 only asks whether it is still there. */
                had_ended = !cloche_signal(recipient, 0);
                alarm(1);
        }
        errno = saved;
}

/* The user wants this process gone, so a reader that has stalled must not keep it, nor cost it the record. */
static void abandon_output_soon(void)
{
        static volatile sig_atomic_t is_set;

        cloche_hurry(recipient);
        if (!is_set && sigaction(SIGALRM, &(struct sigaction){ .sa_handler = abandon_output }, NULL) == 0)
                alarm(1);
        is_set = true;
}

static void forward(int number, siginfo_t *origin, void *context)
{
        cloche_worker *worker = recipient;

        (void)context;
        if (number == SIGTSTP)
                asked_to_stop = true;
        if (number == SIGINT && origin->si_code == SI_KERNEL)
                interrupted_by_key = true;
        if (number == SIGTERM) {
                cloche_cancel(worker);
                abandon_output_soon();
        } else if (!cloche_signal(worker, number) &&
                   (number == SIGINT || number == SIGHUP || number == SIGQUIT)) {
                abandon_output_soon();
        }
}

void signals_hold(void)
{
        had_ended = recipient != NULL;
        change_mask(SIG_BLOCK);
}

void signals_forward_to(cloche_worker *worker)
{
        struct sigaction action = { .sa_sigaction = forward, .sa_flags = SA_RESTART | SA_SIGINFO }, before;

        recipient = worker;

        for (size_t i = 0; i < COUNT(forwarded); i++)
                /* Under nohup, SIGHUP stays ignored. */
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
        /* Ctrl-Z went to the worker's terminal; the caller's would have stopped this whole process group. */
        kill(by_key ? 0 : getpid(), SIGTSTP);
        sigaction(SIGTSTP, &handler, NULL);
        asked_to_stop = false;
        cloche_resume(worker);
}

void signals_follow_interrupt(const cloche_worker *worker)
{
        /* A session's leader has no shell above it to tell. */
        if (cloche_worker_result(worker)->signal != SIGINT ||
            !(interrupted_by_key || cloche_worker_interrupted(worker)) || getsid(0) == getpid())
                return;
        signal(SIGINT, SIG_DFL);
        /* Where the key went to the worker's terminal, the rest of the process group has not heard of it. */
        kill(interrupted_by_key ? getpid() : 0, SIGINT);
        change_mask(SIG_UNBLOCK);
}
