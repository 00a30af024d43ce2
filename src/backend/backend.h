/* Gets a supervisor running for an order.
 *
 * In general a keeper does that: a process on the host that acquires what lies outside the sandbox, starts
 * the supervisor, and clears up after it whatever became of the caller. */
#pragma once

#include "backend/order.h"
#include "supervisor/channel.h"

/* Spawns the helper cloche-supervisor as the keeper. It waits for its order on the channel. */
int backend_spawn(const int fds[FD_COUNT], int *pidfd, cloche_error *error);

/* Called first in a copy of the caller, to wipe what is not its business. */
struct forgetting {
        void (*forget)(void *context);
        void *context;
};

/* Saves the exec, and the keeper too where there is nothing to keep. Only for a process with one thread. */
int backend_fork(struct order *order, const int fds[FD_COUNT], struct forgetting forgetting, int *pidfd,
                 cloche_error *error);

/* The keeper's whole life, once its descriptors are in their places. */
_Noreturn void keep(struct order *order);
