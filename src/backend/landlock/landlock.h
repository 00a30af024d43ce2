/* The back end for hosts that allow no namespaces. The worker stays among the host's files, processes and
 * network. Landlock and a seccomp filter confine it, and the broker does for it what those cannot judge; see
 * broker/landlock/enclosure.h. */
#pragma once

#include "backend/order.h"
#include "plan/plan.h"

/* Refuses a host whose kernel is not enough. */
int landlock_check_host(cloche_error *error);

/* The same, and refuses a launch that needs a mount. */
int landlock_check(const cloche_spec *spec, const struct plan *plan, cloche_error *error);

/* Adds what this back end needs to an order that is otherwise complete. */
void landlock_complete(const struct plan *plan, struct order *order);

int landlock_start(struct order *order, int *pidfd, cloche_error *error);
