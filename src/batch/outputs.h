/* Output files that jobs share. Such a file is no longer as one job left it once the next has written to it,
 * so a result also describes each of its job's outputs by itself. */
#pragma once

#include "batch/fingerprint.h"

/* Adds "batch_run" to the fields of a result, and "outputs" and "unchanged_sizes" if the job has such files.
 */
int outputs_describe(const struct fingerprint *fingerprint, const struct common *common, json_t *fields,
                     cloche_error *error);

/* What all the results say that their jobs have written. They are read when that is first needed. */
struct output_history {
        int results;
        json_t *contents; /* each maps to the offset of the last result that has it */
        json_t *runs;     /* and to the run of the batch that wrote that result */
        json_t *created;  /* the paths that a job created as its first argument */
};

void output_history_release(struct output_history *history);

/* Returns 1 if a job of the batch has left the file as it is now. */
int outputs_include(struct output_history *history, const struct named_file *file,
                    const struct common *common, cloche_error *error);

/* For a file that a job of release 0.1 created as its first argument, which its result does not list. */
int outputs_note_created(struct output_history *history, const struct named_file *file,
                         const struct common *common, cloche_error *error);

/* Returns 1 if the job's first argument names no script, but an output that a job of the batch created. */
int outputs_include_script(struct output_history *history, const json_t *result, cloche_error *error);

/* Returns 1 if the job's files differ from its result only by what came to its outputs later: each still
 * starts with what the job left, or is as a later job left it. An output may also be one to which the job
 * added nothing. `now` has the files as they are, and `offset` is the result's. */
int outputs_still_hold(struct output_history *history, const json_t *result, uint64_t offset,
                       struct fingerprint *now, const struct common *common, cloche_error *error);
