/* Passes this process's signals on to one worker. */
#pragma once

#include <signal.h>

#include "cloche.h"

/* Before the launch: what arrives meanwhile waits for the worker. */
void signals_hold(void);

/* TERM cancels it; INT, HUP, QUIT, USR1, USR2, WINCH and TSTP go to its process group. Call signals_hold
 * again before the worker is freed. */
void signals_forward_to(cloche_worker *worker);

/* If the worker has stopped for the user's sake, stops this process too, and continues both together. */
void signals_follow_stop(cloche_worker *worker);

/* If Ctrl-C has ended the worker, ends this process group the same way: a shell goes on with its script after
 * a command that only exits with 130. */
void signals_follow_interrupt(const cloche_worker *worker);
