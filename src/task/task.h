/* A task's life: its options, its run on a thread of its own, and its end. */
#pragma once

#include "task/state.h"

cloche_task *task_new(const struct task_kind *kind);

/* Makes a new task one of many, which share their secrets and a cache of digests that outlives them.
 * Cancelling one then ends the hashing of all. */
void task_join_others(cloche_task *task, struct digest_cache *digests);

int task_load_role(cloche_task *task, struct role *role, const char *file, cloche_error *error);
