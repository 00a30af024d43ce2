/* Who is at the other end of a sandbox's socket. */
#pragma once

#include "base/error.h"

/* Passes only a process of this user in this process's PID namespace that does not act for a worker.
 * `pidfd`, which may be NULL, gets the keeper's. */
int peer_check_keeper(int channel, int *pidfd, cloche_error *error);

/* A caller must be in the same user namespace too. */
int peer_check_caller(int channel, cloche_error *error);
