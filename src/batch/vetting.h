/* Plans jobs without running them, to find those that would be refused. Planning is most of a batch's
 * validation, so the jobs wait until there are enough to share among the processors. */
#pragma once

#include "batch/job.h"

struct vetting;

/* NULL when memory runs out. */
struct vetting *vetting_new(const struct common *common);
void vetting_free(struct vetting *vetting);

/* Takes the job over. Returns whether there is room for another. */
bool vetting_add(struct vetting *vetting, struct job *job);

/* Plans the jobs that wait. Gives the first of them that has a refusal, or NULL. */
const struct job *vetting_run(struct vetting *vetting);

/* Lets go of the jobs, and so makes room for others. */
void vetting_clear(struct vetting *vetting);
