/* The physical cores that --cores shares out. One processor stands for each core, and its siblings stay
 * idle. */
#pragma once

#include "base/cpus.h"
#include "batch/job.h"

/* The first processor of each core that this process may use. */
cpu_set_t cores_usable(void);

/* The first `count` of `cores`, going round from the one at position `start`; fewer if it has no more. */
cpu_set_t cores_pick(const cpu_set_t *cores, uint64_t count, uint64_t start);

/* Confines each of the job's launches. */
void cores_give(struct job *job, const cpu_set_t *cores);
