/* The submitter's view of its chunks. */
#pragma once

#include <sodium.h>

#include "batch/slurm/commands.h"
#include "batch/slurm/exchange.h"
#include "batch/state.h"

enum {
        PACKERS = 4,
};

/* One element of an array, and the tickets from `first` to `end` that it runs. */
struct chunk {
        struct ticket *first, *end;
        enum {
                CHUNK_HELD,
                CHUNK_QUEUED,
                CHUNK_ASKING, /* its key has come */
                CHUNK_PACKING,
                CHUNK_RUNNING, /* it has its box */
                CHUNK_OVER,
        } state;
        char key[crypto_box_PUBLICKEYBYTES];
        uint64_t ending_since; /* 0 until Slurm has begun to end it */
};

struct refused_job {
        struct ticket *ticket;
        cloche_error cause;
};

/* An errand that plans and hashes the jobs of one chunk, and seals them in a box. */
struct packer {
        struct errand errand;
        cloche_batch *batch;
        struct chunk *chunk;
        struct buffer box;
        struct arena arena;
        LIST(struct refused_job) refused;
};

/* An errand that asks Slurm about the chunks. */
struct query {
        struct errand errand;
        size_t submitted; /* when it was sent; Slurm may not have known later ones */
        bool answered;
        cloche_error failure;
        struct arena arena;
        chunk_statuses known;
};

struct chunk_array {
        uint64_t id;
        size_t first, count;
};

/* An errand that hands the next `count` chunks to Slurm. */
struct submission {
        struct errand errand;
        size_t count;
        enum acceptance acceptance;
        uint64_t id;
        cloche_error failure;
};

struct slurm {
        struct exchange exchange;
        const char *program;
        size_t array_limit, array_size; /* the size is below the limit while the user's quota refuses more */
        LIST(struct chunk_array) arrays;
        LIST(struct chunk) chunks;
        size_t submitted, over;

        struct packer packers[PACKERS];
        struct query query;
        struct submission submission;
        struct errand cancellation;
        bool submitting;
        uint64_t next_submission;
        uint64_t last_room; /* when the quota last had room for chunks of this batch, or held some */

        int timer;
        uint64_t pause, began, next_query, last_answer;
};

/* After a change to its tickets: counts the job that it runs now, or notes that it is over. */
void chunk_note_progress(cloche_batch *batch, struct chunk *chunk);

/* Gives a result to a job that has left no record. */
int chunk_report_loss(cloche_batch *batch, struct ticket *ticket, const cloche_error *cause,
                      cloche_error *error);

/* Takes the results that the nodes have handed in. Returns how many there were. */
int chunks_collect_results(cloche_batch *batch, cloche_error *error);
