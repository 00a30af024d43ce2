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
        json_t *settings;  /* its line, without what differs within a sweep, such as its name and arguments */
        json_t *metadata;  /* or NULL */
        struct expectation expectation;
        const char *name;
        bool named;
        uint32_t line;

        bool is_planned; /* only once that was needed */
        struct held_image image;
        struct plan plan;
        struct fingerprint fingerprint;
        int logs[2];
        cloche_worker *worker;
        cloche_error refusal; /* why there is no worker, or why the task failed */

        /* A suite's job has a task in place of a worker, and its own spec says only what it reserves. */
        cloche_task *task;
        bool task_runs;
        bool repeats_another; /* so that it need not be validated */
        struct job *roles;    /* the task's launches, only to be planned */
        size_t role_count;
        json_t *description; /* once it was identified */
};

#define NO_JOB ((struct job){ .logs = { -1, -1 } })
#define scoped_job scoped(job_release)

void job_release(struct job *job);

/* What a batch's lines are: launches, or a suite's attempts. */
struct job_kind {
        /* Makes its spec and its name. A line that was valid may have ceased to be, if it names a file: after
         * a failure, the job can still get a result. */
        int (*parse)(struct job *job, const struct common *common, struct bytes text, struct job_place place,
                     cloche_error *error);

        /* Fills `roles`. NULL for a job that is its own only launch. */
        int (*resolve_roles)(struct job *job, const struct common *common, cloche_error *error);

        /* The identity, and for a launch the resolved one, that it would have if it started now. */
        int (*identify)(struct job *job, const struct common *common, json_t **description,
                        cloche_error *error);

        /* Fails only if the output directory does. A job that is refused does not run, and has a result. */
        int (*start)(struct job *job, const struct common *common, cloche_error *error);

        /* Once it has ended, or if it never ran. */
        int (*conclude)(struct job *job, const struct common *common, struct result *result,
                        cloche_error *error);
};

extern const struct job_kind launch_jobs;

/* Parses it as the batch's kind of job, and notes how many cores it is to get. */
int job_parse(struct job *job, const struct common *common, struct bytes text, struct job_place place,
              cloche_error *error);

/* The launches that it consists of: itself, or its roles. Returns how many. */
int job_launches(struct job *job, const struct common *common, struct job **launches, cloche_error *error);

/* The spec that one of them will really run from, or NULL past the last. */
cloche_spec *job_spec_to_run(const struct job *job, size_t index);

/* Gives a launch the batch's options, and keeps the batch's own files from it. */
int job_apply_common(cloche_spec *spec, const struct common *common, cloche_error *error);

int job_open_logs(struct job *job, struct arena *arena, const char *name, const struct directory *directory,
                  cloche_error *error);

/* Its refusal as a redacted JSON string, or NULL when memory runs out. */
json_t *job_refusal(const struct job *job, const struct common *common);

/* Takes what is missing of its fingerprint, as the files are now. */
int job_look_at_files(struct job *job, const struct common *common, cloche_error *error);

/* Waits for its end, if it runs. False if it is to be killed instead, which releasing it does. */
bool job_await(struct job *job, struct stops stops);
