/* A cover is a mount on the host's file, so it goes when the host replaces that file. The mender puts it back
 * while the sandbox runs, and mounts those that the lookout adds. If it cannot, it reports that on the
 * sandbox's channel and ends the sandbox.
 *
 * It is a thread of the supervisor that keeps its capabilities in the sandbox's user namespace. A worker can
 * neither stop nor trace a thread of PID 1, nor lower the priority of one with capabilities. Where bubblewrap
 * builds the view the supervisor has none, and the mender is a child of the keeper. */
#pragma once

#include "backend/order.h"

/* In the supervisor, with the filter installed and before it gives up its capabilities. Starts the thread, if
 * the view has something to restore. On the privileged route the view must be complete. */
int mender_prepare(const struct order *order, cloche_error *error);

/* Once the view is complete, and before any worker runs. */
int mender_begin(struct supervisor_order *order, cloche_error *error);

/* In the keeper, before any worker runs. The sandbox's root, its mount namespace and a pidfd of its
 * supervisor stay the caller's. The child ends with the supervisor. */
int mender_fork(struct order *order, int root, int view, int supervisor, cloche_error *error);
