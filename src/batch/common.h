/* What all jobs of a batch have in common. */
#pragma once

#include "base/source.h"
#include "batch/ledger.h"
#include "launch/launch.h"

/* One that applies to every job. */
struct common_option {
        const char *name, *value; /* the value is NULL for a flag */
        const char *folder; /* the working directory at the time it was given, or NULL if there was none */
};

/* All that a Slurm node knows of its batch. */
struct common {
        struct source file; /* the jobs' own, or all NULL if they came from memory */
        const char *folder; /* where the lines' relative paths start */
        LIST(struct common_option) options;
        string_list secret_files;         /* the env files that give some job something secret */
        string_list launch_files, hidden; /* a suite's, which no role may change or see */
        string_list answers;              /* as a spec's */
        uint64_t cores;                   /* for each job, or 0 */
        uint64_t run;                     /* when this run of the batch began, in microseconds since 1970 */
        const struct job_kind *kind;
        const cloche_secrets *secrets;
        struct matcher *matcher;
        struct launch_options launch;
        struct directory directory;
};

/* Gives it its secrets, their matcher, a cache of digests and a pool. */
int common_prepare(struct common *common, const cloche_secrets *secrets, cloche_error *error);

/* Frees what common_prepare has made. */
void common_release(struct common *common);

/* Adds the launch's env files that hold something secret to `secret_files`, in `arena`. */
int common_note_env_files(struct common *common, struct arena *arena, const cloche_spec *spec,
                          cloche_error *error);
