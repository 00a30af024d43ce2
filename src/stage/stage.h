/* A launch's side of a stage: it opens one before the sandbox is built, and closes it when that has ended. */
#pragma once

#include "redact/redact.h"
#include "stage/store.h"

/* Paths are the host's, and canonical. */
struct stage_request {
        const char *name;
        string_list lowers;       /* the workspace, and then any folder outside it that is staged with it */
        string_list masked;       /* what the worker finds hidden or filtered */
        string_list guarded;      /* what git runs or obeys: hooks and included config, wherever they lie */
        string_list repositories; /* git's directories in the lowers; a linked worktree has two */
        string_list secret_names; /* the variables whose values `matcher` finds */
        const struct matcher *matcher;
        struct bytes census; /* of the workspace */
};

/* Creates the stage if the name is new, and takes its lock, which holds until every copy of `lock` is closed.
 * The error's number is EBUSY if somebody else has it. The stage counts as unscanned until it is closed.
 * Release it whether or not this succeeds. */
int stage_open(struct stage *stage, const struct stage_request *request, cloche_error *error);

/* The layer of one of the request's lowers. */
const struct stage_layer *stage_layer_over(const struct stage *stage, const char *lower);

/* Once nothing can write the stage any more: notes which files hold a secret, and what the host had in place
 * of each changed one. */
int stage_close(struct stage *stage, const struct matcher *matcher, cloche_error *error);

/* In place of stage_close, for a launch that failed before its worker started. A new stage goes again. */
void stage_cancel(struct stage *stage);
