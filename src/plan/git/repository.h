/* Finds the repository of a checkout, through files that a worker may have written. */
#pragma once

#include <sys/stat.h>

#include "plan/git/config.h"
#include "plan/view/view.h"

struct git_location {
        const char *directory;  /* with the checkout's HEAD and index */
        const char *repository; /* with the objects; differs from `directory` for a linked worktree */
        bool vouches;           /* it lies elsewhere, and names the checkout as its own */
};

/* `entry` is the status of `checkout`/.git itself. The paths are canonical, or both NULL. */
struct git_location git_locate(struct view *view, const char *checkout, const struct stat *entry);

/* True of a repository, and of the directory that it keeps for a linked worktree. */
bool git_has_head(struct arena *arena, const char *directory);

bool git_is_repository(struct arena *arena, const char *directory);

/* The checkout that a directory in a repository's `worktrees` belongs to, or NULL. */
const char *git_worktree_of(struct view *view, const char *directory);

/* The checkout that a repository names in core.worktree, as a submodule's does, or NULL. `shared` is its
 * `config`, and `own` its `config.worktree`. */
const char *git_configured_checkout(struct view *view, const char *directory, const struct git_config *shared,
                                    const struct git_config *own);

/* As view_locate, for a path that may be relative or NULL. */
const char *locate_from(struct view *view, const char *directory, const char *path);
