/* Keeps the worker's git from pruning a worktree that the host adds or moves out of sight, as
 * plan/git/worktrees.c does for those that were there at the start. */
#pragma once

#include "lookout/sentry.h"

void worktrees_begin(struct sentry *sentry);

/* Whether this is the folder of a linked worktree in a repository that the worker can write. */
bool worktrees_has_folder(struct sentry *sentry, const char *folder);

/* For any change in such a folder: git writes `gitdir` there before it makes the worktree. */
void worktrees_judge(struct sentry *sentry, const char *folder);
