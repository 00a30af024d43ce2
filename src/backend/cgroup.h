/* A cgroup v2 for one worker, where the host has delegated a place for it. */
#pragma once

#include "supervisor/job.h"

struct cgroup {
        int parent; /* -1 if there is none */
        char name[40];
};

/* Whether the job has a limit that a cgroup could hold. */
bool cgroup_is_wanted(const struct job *job);

/* Notes in the job which limits it holds, and puts the cgroup's descriptors in their places. If the host
 * gives none, the supervisor holds the limits by other means. */
void cgroup_create(struct job *job, struct cgroup *cgroup);

/* Once its processes have ended. */
void cgroup_remove(struct cgroup *cgroup);
