/* What a job depends on beyond its identity: its env files, and the files that its arguments name. */
#pragma once

#include "batch/batch.h"
#include "plan/plan.h"

struct named_file {
        const char *argument;
        struct digest digest; /* empty if it names no regular file */
};

struct fingerprint {
        struct digest env_files; /* empty if there are none */
        LIST(struct named_file) files;
};

/* A Slurm task is told the result of this. */
int fingerprint_env_files(struct fingerprint *fingerprint, const cloche_spec *spec,
                          const struct common *common, cloche_error *error);

/* Before the job starts, so that a change while it runs counts as a change. The plan holds the list. */
int fingerprint_arguments(struct fingerprint *fingerprint, struct plan *plan, const struct common *common,
                          cloche_error *error);

/* Looks again at the files that the job may have written, since its own output is no change. */
void fingerprint_outputs(struct fingerprint *fingerprint, struct plan *plan, const struct common *common);

/* A string, null if the job has no files, or NULL when memory runs out. */
json_t *fingerprint_value(const struct fingerprint *fingerprint, const struct common *common);
