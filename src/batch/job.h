/* One job, from its line to its result. Both engines run it this way. */
#pragma once

#include "batch/batch.h"
#include "batch/fingerprint.h"

struct batch_job {
        cloche_spec *spec; /* its arena holds the strings */
        const char *name;
        bool named;
        uint32_t line;

        struct plan plan; /* only once it was needed */
        struct fingerprint fingerprint;
        int logs[2];
        cloche_worker *worker;
        cloche_error refusal; /* why there is no worker */
};

#define NO_JOB ((struct batch_job){ .logs = { -1, -1 } })
#define scoped_job scoped(job_release)

static inline bool entry_imports(const struct entry *entry)
{
        return entry->kind == ENTRY_ENV_FILE || entry->kind == ENTRY_IMPORT;
}

void job_release(struct batch_job *job);

/* Makes its spec and its name. `ticket` gives its line's number and its repeat. */
int job_parse(struct batch_job *job, const struct common *common, struct bytes text,
              const struct ticket *ticket, cloche_error *error);

/* The same, for a line in the spool. One that was valid may have ceased to be, if it names a file: after a
 * failure, the job can still get a result. */
int job_load(struct batch_job *job, const cloche_batch *batch, const struct ticket *ticket,
             cloche_error *error);

/* The identity and the resolved launch that it would have if it started now. */
int job_identify(struct batch_job *job, const struct common *common, json_t **description,
                 cloche_error *error);

/* Takes what is missing of its fingerprint, as the files are now. */
int job_look_at_files(struct batch_job *job, const struct common *common, cloche_error *error);

/* Fails only if its logs cannot be made. A launch that is refused leaves it without a worker, and with a
 * result. */
int job_start(struct batch_job *job, const struct common *common, cloche_error *error);

/* Once its worker has ended, or if it has none. NULL when memory runs out. */
json_t *job_result(struct batch_job *job, const struct common *common);

/* result.c */

/* The name of a job's log, in which its own name is only text. */
const char *log_name(struct arena *arena, const char *job_name, cloche_stream stream);

/* The record with the job's name, line and logs. */
json_t *result_new(const struct batch_job *job, json_t *record);

/* For a job whose worker has left no record. The cause is redacted. */
json_t *result_of_loss(const struct batch_job *job, const struct common *common, const char *reason,
                       const cloche_error *cause);

/* With its line end. A NULL `result` counts as being out of memory. */
int result_write(const json_t *result, struct buffer *line, cloche_error *error);

bool result_succeeded(const json_t *result);

/* What went wrong, in words. */
const char *result_failure(struct arena *arena, const json_t *result);
