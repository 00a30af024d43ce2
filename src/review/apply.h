/* Bringing a stage's changes into the workspace. */
#pragma once

#include "review/review.h"

/* apply.c. Makes the review, and brings over what it chose. The caller has the stage's lock. */
int apply(struct review *review, cloche_error *error);

/* apply_history.c */

/* Fails if the host's git is at work in the repository. */
int check_history(struct review *review, const struct history *history, cloche_error *error);
int apply_history(struct review *review, const struct history *history, cloche_error *error);

/* Removes the locks and files that an apply which was killed has left in a repository. */
int clear_repository(struct review *review, struct snapshot *snapshot, cloche_error *error);

/* index_write.c. */
void format_index(const git_entry_list *entries, struct buffer *output);

/* prune.c. Drops from the stage what the host has now, so that workers see the host's files again. */
int prune(struct area *area, cloche_error *error);
