/* One job, from its line to its result. It runs this way here and on a Slurm node. */
#pragma once

#include "batch/fingerprint.h"
#include "batch/result.h"
#include "launch/prepare.h"

struct job_place {
        uint32_t line;
        uint32_t repeat; /* how many lines like it, without a name, come before it */
};

/* Descriptors that stay readable once it is time to stop; -1 for never. */
struct stops {
        int cancel; /* with a grace period and a result */
        int kill;
};

struct job {
        cloche_spec *spec; /* its arena holds the strings */
        json_t *settings;  /* its line, without its name and arguments */
        const char *name;
        bool named;
        uint32_t line;

        bool is_planned; /* only once that was needed */
        struct held_image image;
        struct plan plan;
        struct fingerprint fingerprint;
        int logs[2];
        cloche_worker *worker;
        cloche_error refusal; /* why there is no worker */
};

#define NO_JOB ((struct job){ .logs = { -1, -1 } })
#define scoped_job scoped(job_release)

void job_release(struct job *job);

/* Makes its spec and its name. A line that was valid may have ceased to be, if it names a file: after a
 * failure, the job can still get a result. */
int job_parse(struct job *job, const struct common *common, struct bytes text, struct job_place place,
              cloche_error *error);

/* The identity and the resolved launch that it would have if it started now. */
int job_identify(struct job *job, const struct common *common, json_t **description, cloche_error *error);

/* Takes what is missing of its fingerprint, as the files are now. */
int job_look_at_files(struct job *job, const struct common *common, cloche_error *error);

/* Fails only if its logs cannot be made. A launch that is refused leaves it without a worker, and with a
 * result. */
int job_start(struct job *job, const struct common *common, cloche_error *error);

/* Waits for its worker's end, if it has one. False if it is to be killed instead, which releasing it does. */
bool job_await(struct job *job, struct stops stops);

/* Once its worker has ended, or if it has none. */
int job_result(struct job *job, const struct common *common, struct result *result, cloche_error *error);
