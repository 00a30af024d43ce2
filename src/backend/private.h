/* A private directory on disk. Its keeper holds a lock on it, so one that is not locked was abandoned. */
#pragma once

#include "backend/account.h"
#include "plan/trace.h"

/* A new path in Cloche's own folder in `root`, or for NULL in $TMPDIR. The directory is not created yet.
 *
 * With a trace, which may be NULL, sandboxes that start from now on hide the path. If a running one would
 * show it, `root` is refused, and $TMPDIR gives way to /tmp. */
int private_choose(struct arena *arena, const char *root, const struct trace *trace,
                   struct host_mounts *mounts, const char **path, cloche_error *error);

/* Undoes private_choose if the directory does not exist. */
void private_abandon(const char *path);

int private_create(const char *path, const struct account *account, int *lock, cloche_error *error);

/* Wherever it is now: a worker may have renamed it, or a directory above it. */
int private_remove(int lock, cloche_error *error);

/* For one whose keeper is gone. Returns 0, or -1 with errno set. */
int private_remove_path(const char *path);

/* Removes this user's abandoned directories in the folder that holds `path`. */
void private_sweep(const char *path);
