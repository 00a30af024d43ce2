/* What a suite's datasets and attempts share: a job whose task has two roles. */
#pragma once

#include "batch/job.h"

#define DATASETS_NAME "datasets"
#define ATTEMPTS_NAME "attempts"

/* An empty folder that stands for the one that a role will fill, while its launch is only planned. */
#define STAND_IN_NAME ATTEMPTS_NAME "/.empty"

/* Gives the job this task, which may be NULL. `source` has a launch, or a launch file's path, for each role,
 * and the parameters. */
int roles_load(struct job *job, cloche_task *task, const json_t *source, const struct common *common,
               cloche_error *error);

/* Gives the job its `roles`, as they would be launched on `data`. */
int roles_resolve(struct job *job, const char *data, const struct common *common, cloche_error *error);

struct first_role {
        const char *identity;
        bool has_other_files; /* which its identity does not cover */
};

/* Of the roles' identities and files, the parameters and `data_hash`. `first` may be NULL. */
int roles_fingerprint(struct job *job, const char *data_hash, const struct common *common,
                      struct digest *digest, struct first_role *first, cloche_error *error);
