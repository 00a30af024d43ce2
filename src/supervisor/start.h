/* The one way in which a supervisor starts a process: a worker, or the killer for one. */
#pragma once

#include "supervisor/limiter.h"

/* Once for a supervisor: the private directory's contents and what its network grants need. */
int prepare_sandbox(struct supervisor_order *order, cloche_error *error);

/* Once for a supervisor, or for a process whose children will be supervisors: the signal settings and the
 * resource limits that every worker inherits. */
int prepare_inheritance(cloche_error *error);

struct started {
        pid_t pid;
        struct conditions conditions;
};

/* `limiter` is NULL for a process that is no worker, and `mark` may be 0. A child that failed before its
 * program ran is already reaped. */
int start_process(const struct supervisor_order *sandbox, const struct command_order *order,
                  const struct limiter *limiter, uint64_t mark, struct started *started, cloche_error *error);
