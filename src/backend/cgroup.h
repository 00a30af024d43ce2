/* A cgroup v2 for one worker, where the host has delegated a place for it. */
#pragma once

#include "supervisor/protocol.h"

struct cgroup {
        int parent; /* -1 if there is none */
        char name[40];
};

/* Whether the order has a limit that a cgroup could hold, and the host may give one. */
bool cgroup_may_be_made(const struct supervisor_order *order);

/* Notes in the order which limits it holds, and the cgroup's descriptors. If the host
 * gives none, the supervisor holds the limits by other means. */
void cgroup_create(struct supervisor_order *order, struct cgroup *cgroup);

/* For a pool's template, whose order only says which limits its launches have: an empty cgroup, or none. Its
 * descriptor is then the order's. */
void cgroup_reserve(struct supervisor_order *order, struct cgroup *cgroup);

/* As cgroup_create, for one launch from that template. The last launch's cgroup is replaced, so that its
 * charges do not count again. `reserved` may be -1. */
void cgroup_renew(int reserved, struct supervisor_order *order);

/* Once its processes have ended. */
void cgroup_remove(struct cgroup *cgroup);
