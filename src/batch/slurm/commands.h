/* Slurm's commands. They get an environment of their own, which sbatch passes on to the nodes. Each call
 * blocks; a command is killed once `stop` (-1 for none) is readable. */
#pragma once

#include "base/arena.h"

/* How many chunks one array may have. */
int cluster_array_limit(size_t *limit, cloche_error *error);

enum acceptance {
        ARRAY_TAKEN,
        ARRAY_ABOVE_QUOTA, /* the user, or the whole cluster, would have too many jobs */
        ARRAY_FAILED,      /* Slurm may have taken it all the same */
};

/* Gives the array's id, or an error. `arguments` are all of sbatch's. */
enum acceptance cluster_submit(const string_list *arguments, uint64_t *array, cloche_error *error);

struct chunk_status {
        uint64_t array, index;
        const char *state;    /* Slurm's word */
        const char *obstacle; /* its reason to wait, if waiting cannot help; or NULL */
        enum phase {
                PHASE_ENDED,
                PHASE_ENDING, /* for ever, if its node does not answer */
                PHASE_LIVE,
        } phase;
};

typedef LIST(struct chunk_status) chunk_statuses;

/* The chunks of the arrays of this name that Slurm still knows. */
int cluster_query(const char *name, int stop, struct arena *arena, chunk_statuses *statuses,
                  cloche_error *error);
int cluster_cancel(const char *name, int stop, cloche_error *error);
