/* Output files that the jobs of release 0.1 shared. Its results list no outputs, and have one fingerprint for
 * all of a job's files. So the length at which a job left such a file is searched for: the fingerprint fits
 * again once the file is cut there. */
#pragma once

#include "batch/job.h"
#include "batch/outputs.h"

struct appends {
        struct output_history *history;
        struct arena arena;
        LIST(struct growing_file) files;
        json_t *by_path;   /* a file's place in `files` */
        json_t *by_result; /* by a result's offset: that place, and whether its first argument names the file
                            */
};

void appends_release(struct appends *appends);

/* Takes the results in their order, each with its job, whose files were looked at. */
int appends_note(struct appends *appends, struct job *job, const json_t *result, uint64_t offset,
                 const struct common *common, cloche_error *error);

/* Returns 1 if the job's files differ from its result only by what was appended to one that the batch itself
 * made grow. `changed_script` says that its first argument is not as it was when the job started. */
int appends_explain(const struct appends *appends, uint64_t offset, bool changed_script,
                    const struct common *common, cloche_error *error);
