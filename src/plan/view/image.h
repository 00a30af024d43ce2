/* The steps of plan_resolve that an image adds. */
#pragma once

#include "plan/plan.h"

int resolve_image(struct plan *plan, const cloche_secrets *secrets, cloche_error *error);

/* After the grants and masks, and before the view is finished. */
int fit_view_to_image(struct plan *plan, cloche_error *error);

/* In program.c. Last, since it needs the worker's PATH and view. */
int find_program_in_view(struct plan *plan, cloche_error *error);

/* Where the host has what a worker on an image finds at `path`, which need not exist. NULL with errno set for
 * what only the sandbox or an engine has. */
const char *plan_host_path(struct plan *plan, const char *path);
