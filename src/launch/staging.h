/* A sandbox's stage: open from before the sandbox is built until nothing runs in it any more. Without
 * --stage these do nothing. */
#pragma once

#include "launch/sandbox.h"

/* Opens it, and gives the order its layers and its lock. */
int staging_begin(struct sandbox *sandbox, const struct sandbox_start *start, struct order *order,
                  cloche_error *error);

/* After each message from the supervisor. */
int staging_watch(struct sandbox *sandbox, cloche_error *error);

/* For a later command that has secrets of its own. `sources` has the sandbox's too. */
int staging_add_secrets(struct sandbox *sandbox, struct matcher_sources sources, cloche_error *error);

/* When the processes have ended. From then on only staging_end uses the stage, and it reads nothing of the
 * sandbox that changes, so it may run on another thread. */
void staging_seal(struct sandbox *sandbox);

/* Has it scanned for the sandbox's secrets, and lets go of it. */
int staging_end(struct sandbox *sandbox, cloche_error *error);
