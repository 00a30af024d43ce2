/* One task of a Slurm array, on its node. */
#pragma once

#include "batch/exchange.h"
#include "batch/parcel.h"

struct task {
        struct exchange exchange;
        const char *name;
        struct parcel parcel;
        cloche_secrets *secrets;
        struct matcher *matcher;
};

#define NO_TASK ((struct task){ .exchange.fd = -1, .parcel.common.directory = { .fd = -1, .logs = -1 } })

void task_release(struct task *task);

/* Publishes a key and waits for the parcel. `path` is the run's exchange folder and the task's number. */
int task_receive(struct task *task, const char *path, cloche_error *error);

/* Signal descriptors. To end a task, Slurm sends SIGCONT to all of its processes and then SIGTERM, to the
 * innermost first. */
struct task_signals {
        int warning, stop;
};

/* Runs its jobs in turn, once the process has the parcel's environment. When it is told
 * to stop, cancels the current job and leaves the rest. */
int task_run(struct task *task, struct task_signals signals, cloche_error *error);
