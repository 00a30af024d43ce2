/* Judges each file that the host creates or changes while a sandbox runs, if its name could earn it a cover.
 *
 * The judging needs the host's files, such as git's index, so the lookout is a thread of the caller. It sends
 * its covers to the mender or to Landlock's broker, and in a stage removes a new file from the overlay.
 *
 *   scope.h          where a change can only be the host's
 *   authorship.h     which other files are the host's
 *   sentry.h         what becomes of each file
 *   relevance.h      which folders and names matter
 *   ways.h           the folders and links that lead to a file
 *   checkouts.h      what follows from git's config and index
 *   vacancies.h      the hooks, configs and launch files that the host removes
 *   twins.h          the new names of masked files
 *   staged.h         the new files that a stage hides
 *   worktrees.h      the worktrees that git must not prune
 *   repositories.h   which of git's folders matter
 *   changes.h        which files have changed
 *   covering.h       which covers the sandbox has, and where */
#pragma once

#include "broker/order.h"
#include "plan/plan.h"
#include "stage/latecomers.h"

struct lookout;

/* Gives the order its channel, which is the caller's to close. Without anything to watch the result is NULL.
 * `in_place` says that the sandbox has the host's paths. Free the result whether or not this succeeds. */
int lookout_new(const struct plan *plan, bool in_place, struct broker_order *order, struct lookout **made,
                cloche_error *error);

/* The rest take NULL. */

/* `latecomers` is NULL without a stage. If a file cannot be covered, the thread shuts `channel`, which ends
 * the supervisor, and lookout_stop fails. */
int lookout_start(struct lookout *lookout, struct latecomers *latecomers, int channel, cloche_error *error);

/* Fails if the thread has ended the sandbox. A command that goes down with it learns the cause here. */
int lookout_check(const struct lookout *lookout, cloche_error *error);

/* When the sandbox's processes have ended. It can also fail as vacancies_conclude does. */
int lookout_stop(struct lookout *lookout, cloche_error *error);
void lookout_free(struct lookout *lookout);
