/* What `dataset` and `attempt` share: options in, one cancellable run out. */
#pragma once

#include "cli/cli.h"

/* Takes a NULL task as being out of memory. */
int run_task(const struct invocation *invocation, cloche_task *task, cloche_error *error);
