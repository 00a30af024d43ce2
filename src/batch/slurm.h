/* The submitter's view of its Slurm tasks. */
#pragma once

#include "batch/exchange.h"

/* One array task, and the tickets from `first` to `end` that it runs. */
struct chunk {
        struct ticket *first, *end;
        enum {
                CHUNK_HELD,
                CHUNK_QUEUED,
                CHUNK_RUNNING, /* it has its box */
                CHUNK_OVER,
        } state;
        uint64_t ending_since; /* 0 until Slurm has begun to end it */
};

struct slurm {
        struct exchange exchange;
        const char *program;
        size_t array_limit;
        LIST(uint64_t) arrays; /* their job ids; each but the last has array_limit chunks */
        LIST(struct chunk) chunks;
        size_t submitted, over;

        int timer;
        uint64_t pause, began, next_query, last_answer;
};

/* submit.c */

int slurm_find_program(cloche_batch *batch, const char **program, cloche_error *error);

/* Shares the waiting jobs out, and writes the job script. */
int slurm_begin(cloche_batch *batch, cloche_error *error);

/* Submits the next array, if its turn has come. */
int slurm_submit(cloche_batch *batch, cloche_error *error);
