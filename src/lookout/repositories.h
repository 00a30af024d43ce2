/* The folders of a repository in which the host can put a credential, or record that a file is tracked. */
#pragma once

#include "lookout/sentry.h"

enum repository_part {
        PART_NONE,
        PART_TOP,     /* with a config and an index, also of a submodule or a worktree */
        PART_NESTING, /* leads to such tops, or is about to become one */
        PART_LOGS,    /* has reflogs */
};

enum repository_part repository_part_at(struct sentry *sentry, const char *folder);
