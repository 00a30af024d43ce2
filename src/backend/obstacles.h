/* Why a host refuses a sandbox, and what to do about it. Each adds to an error that is set already and
 * returns -1. They read the host's /proc, so they come before the root is replaced. */
#pragma once

#include "base/error.h"

/* For a failure to create the namespaces, or to use the first capability in them. */
int fail_for_namespaces(cloche_error *error);

/* For a failure to mount a fresh /proc. */
int fail_for_proc(cloche_error *error);

/* Whether one of the kernel's settings turns user namespaces off or restricts them. */
bool namespaces_are_switched_off(void);
