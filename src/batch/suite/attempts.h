/* A suite's jobs. Each line has a "name", an "implementation", an "evaluator", the "parameters", the
 * "dataset" with its "folder" and "data_sha256", and in "suite" what its result repeats. */
#pragma once

#include "batch/job.h"

extern const struct job_kind attempt_jobs;
