/* The supervisor's children: the worker and the killer. */
#pragma once

#include "supervisor/limiter.h"

/* The private directory's contents, the working directory, the relay's ports and the terminal. */
int prepare_for_worker(const struct job *job, cloche_error *error);

/* Then lets go of the worker's descriptors and values. */
int start_worker(struct job *job, const struct limiter *limiter, pid_t *pid, cloche_error *error);

/* Whether there is a killer for this signal, and it said in time that it had done its work. */
bool run_killer(const struct job *job, pid_t group, int signal);
