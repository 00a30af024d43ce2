/* Builds a plan's view in this process's new mount namespace, and makes it the root. */
#pragma once

#include "backend/order.h"

/* On the privileged route this also gives the user namespace that the supervisor is to enter. */
int enter_view(const struct order *order, int *user_namespace, cloche_error *error);

/* Must follow, before the working directory changes. Until then, ".." leads to the host's files. */
int leave_old_root(cloche_error *error);
