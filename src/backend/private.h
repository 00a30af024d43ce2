/* A private directory on disk. Its keeper holds a lock on it, so one that is not locked was abandoned. */
#pragma once

#include "backend/account.h"

/* A path below `root` that nobody can guess. Nothing is created yet. */
int private_name(struct arena *arena, const char *root, const char **path, cloche_error *error);

int private_create(const char *path, const struct account *account, int *lock, cloche_error *error);

/* Wherever it is now: a worker may have renamed it, or a directory above it. */
int private_remove(int lock, cloche_error *error);

/* Removes this user's abandoned directories beside `path`. */
void private_sweep(const char *path);
