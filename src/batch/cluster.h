/* Slurm's commands. They get an environment of their own, which sbatch passes on to its tasks. */
#pragma once

#include "base/arena.h"

/* How many tasks one array may have. */
int cluster_array_limit(size_t *limit, cloche_error *error);

/* Gives the array's job id. `arguments` are all of sbatch's. */
int cluster_submit(const string_list *arguments, uint64_t *array, cloche_error *error);

struct task_status {
        uint64_t array, index;
        const char *state;    /* Slurm's word */
        const char *obstacle; /* its reason to wait, if waiting cannot help; or NULL */
        enum phase {
                PHASE_ENDED,
                PHASE_ENDING, /* for ever, if its node does not answer */
                PHASE_LIVE,
        } phase;
};

typedef LIST(struct task_status) task_statuses;

/* The tasks of this job name that Slurm still knows. */
int cluster_query(const char *name, struct arena *arena, task_statuses *statuses, cloche_error *error);
int cluster_cancel(const char *name, cloche_error *error);
