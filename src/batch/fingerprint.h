/* What a job depends on beyond its identity: its env files, the files that its arguments name, and the terms
 * by which it is judged and labelled. */
#pragma once

#include "batch/common.h"
#include "batch/verdict.h"
#include "plan/plan.h"

struct named_file {
        const char *argument;
        const char *path;     /* NULL if it names no regular file */
        struct digest digest; /* empty then, and if the file cannot be read */
        off_t size;
        bool is_writable; /* it existed when the job ended, and the job may write it */
        bool is_output;   /* it changed while the job ran, and the job may write it */
};

struct fingerprint {
        bool knows_env_files;          /* from the submitter; a Slurm node has only stand-ins for them */
        struct digest env_files;       /* empty if there are none */
        struct digest terms;           /* empty if it has none */
        LIST(struct named_file) files; /* in the spec's arena */
};

int fingerprint_env_files(struct fingerprint *fingerprint, const cloche_spec *spec,
                          const struct common *common, cloche_error *error);

/* `metadata` may be NULL. */
int fingerprint_terms(struct fingerprint *fingerprint, const cloche_spec *spec,
                      const struct expectation *expectation, const json_t *metadata,
                      const struct common *common, cloche_error *error);

/* Lists what may name a file, and looks at none. */
int fingerprint_list_arguments(struct fingerprint *fingerprint, cloche_spec *spec, cloche_error *error);

/* False if the next two would find nothing, so that a plan need not be made for them. */
bool fingerprint_may_find_files(const struct fingerprint *fingerprint, cloche_spec *spec);

/* Before the job starts, so that a change while it runs counts as a change. */
int fingerprint_arguments(struct fingerprint *fingerprint, const struct plan *plan, struct arena *arena,
                          const struct common *common, cloche_error *error);

bool fingerprint_may_write(const struct plan *plan, struct arena *arena, const char *path);

/* Looks again at the files that the job may have written. A job that wrote out.csv is not run again for
 * that. */
int fingerprint_outputs(struct fingerprint *fingerprint, const struct plan *plan, struct arena *arena,
                        const struct common *common, cloche_error *error);

/* A string, null if the job has no files, or NULL when memory runs out. */
json_t *fingerprint_value(const struct fingerprint *fingerprint, bool with_outputs,
                          const struct common *common);
