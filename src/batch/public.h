#pragma once

#include "cloche.h"

#pragma GCC visibility push(default)

/* Batches: many launches, here or on Slurm */

typedef struct cloche_batch cloche_batch;

/* Later versions add fields at the end only. */
typedef struct cloche_progress {
        size_t total;
        size_t skipped; /* had succeeded in an earlier run */
        size_t running, succeeded, failed;
} cloche_progress;

/* Lasts until the observer returns. Later versions add fields at the end only. */
typedef struct cloche_job_result {
        const char *name;
        size_t line;
        const char *failure;           /* what went wrong, in words; NULL for a success */
        const char *out_log, *err_log; /* below the output directory */
        const char *record;            /* its line of results.jsonl */
} cloche_job_result;

typedef void (*cloche_observer)(void *context, const cloche_job_result *result);

/* NULL when memory runs out. */
cloche_batch *cloche_batch_new(void);

/* Kills the jobs that still run; they get no result. */
void cloche_batch_free(cloche_batch *batch);

/* Applies one long option of `cloche batch`, named without its dashes: ("out", "results"), ("jobs", "8"),
 * ("resume", NULL), ("timeout", "1h"). Secrets are given to cloche_batch_start. */
int cloche_batch_set(cloche_batch *batch, const char *option, const char *value, cloche_error *error);

/* Takes a copy of the jobs, one launch a line, from disk ("-" is standard input) or from memory. Their
 * relative paths start at the file's folder, or at `folder` (NULL for the working directory). */
int cloche_batch_load(cloche_batch *batch, const char *path, cloche_error *error);
int cloche_batch_parse(cloche_batch *batch, const char *lines, size_t size, const char *folder,
                       cloche_error *error);

/* The observer is called from cloche_batch_poll, once each job's result is written. */
void cloche_batch_observe(cloche_batch *batch, cloche_observer observer, void *context);

/* Validates every job and takes the output directory; polling then runs the jobs. `secrets` may be NULL, and
 * must outlive the batch. A batch starts once. */
int cloche_batch_start(cloche_batch *batch, const cloche_secrets *secrets, cloche_error *error);

/* Becomes readable when cloche_batch_poll has work to do. */
int cloche_batch_fd(const cloche_batch *batch);

/* Runs jobs for up to `timeout_ms` (-1 for ever); hashing and Slurm's commands may take longer. Returns 0
 * while there is more to do and 1 at the end, whether or not the jobs succeeded. -1 means that the batch
 * itself has failed, and that its jobs were killed. */
int cloche_batch_poll(cloche_batch *batch, int timeout_ms, cloche_error *error);

/* Starts no more jobs, and cancels those that run. Safe from any thread or signal handler. */
void cloche_batch_cancel(const cloche_batch *batch);

/* Owned by the batch, and kept up to date. */
const cloche_progress *cloche_batch_progress(const cloche_batch *batch);

#pragma GCC visibility pop
