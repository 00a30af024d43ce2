/* Holds a worker's tree to its limits: through the cgroup that the keeper made, else through resource limits,
 * else by looking at the tree again and again. */
#pragma once

#include "base/cpus.h"
#include "supervisor/protocol.h"

struct limiter {
        const struct supervisor_order *order;
        enum limit_mechanism mechanisms[LIMIT_COUNT];
        cpu_set_t cpus;
        uint64_t next_check;
        bool was_above_memory;
};

void limiter_start(struct limiter *limiter, const struct supervisor_order *order);

/* In the worker's process, before it executes. Sets errno. */
int limiter_bind(const struct limiter *limiter);

/* Due at `next_check`. Whether the tree is above a limit, and which. */
bool limiter_check(struct limiter *limiter, enum limit *limit);

/* Whether the kernel ended the worker for a limit, and which. */
bool limiter_explains(const struct limiter *limiter, int wait_status, enum limit *limit);
