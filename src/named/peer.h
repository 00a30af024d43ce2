/* Who is at the other end of a sandbox's socket. */
#pragma once

#include "base/error.h"

/* Passes only a process of this user in this process's PID and user namespaces, which no sandboxed worker
 * is. Both ends ask it. `pidfd`, which may be NULL, gets the peer's. */
int peer_check(int channel, int *pidfd, cloche_error *error);
