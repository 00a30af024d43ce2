/* Holds a worker's tree to its limits: through the cgroup that the keeper made, else through resource limits,
 * else by looking at the tree again and again. */
#pragma once

#include "supervisor/holdings.h"
#include "supervisor/timesheet.h"
#include "supervisor/watermarks.h"

struct limiter {
        const struct supervisor_order *order;
        enum limit_mechanism mechanisms[LIMIT_COUNT];
        cpu_set_t cpus;
        uint64_t since;
        uint64_t processors; /* how many the tree can use at once */
        uint64_t next_check, last_look;
        bool is_final; /* the next check follows a worker's end, and takes no short cut */
        struct timesheet timesheet;
        struct holdings holdings;
        struct watermarks watermarks;
        struct bell bell;
        bool has_tried_bell; /* since the tree last ran */
        uint64_t held;       /* the tree's memory at the last look */
        bool was_above_memory;
};

void limiter_start(struct limiter *limiter, const struct supervisor_order *order);

/* Applies the limits in the worker's process, before it executes. Sets errno. */
int limiter_bind(const struct limiter *limiter);

/* In a forked copy of the supervisor, which has none of the original's children. */
void limiter_forget_tree(struct limiter *limiter);

/* Call these for each worker. An end makes a full check due at once. */
void limiter_note_start(struct limiter *limiter);
void limiter_note_end(struct limiter *limiter);

/* Whether the checks keep `timesheet`. */
bool limiter_samples(const struct limiter *limiter);

/* The exact processor time of the whole tree, or 0 without a cgroup. */
uint64_t limiter_cgroup_time(const struct limiter *limiter);

/* Whether to check now. Ask at `next_check`, when a child ends, and when limiter_descriptor (which may be -1)
 * is readable. */
bool limiter_is_due(const struct limiter *limiter);
int limiter_descriptor(const struct limiter *limiter);

/* Whether the tree is above a limit, and which. */
bool limiter_check(struct limiter *limiter, enum limit *limit);

/* Call this for each child that is reaped. Whether its usage proves that the tree was above --memory. */
bool limiter_check_reaped(struct limiter *limiter, const struct rusage *usage);

/* Whether the kernel ended the worker for a limit, and which. */
bool limiter_explains(const struct limiter *limiter, int wait_status, enum limit *limit);
