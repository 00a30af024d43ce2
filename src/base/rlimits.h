/* The kernel's resource limits of one process, by the names that prlimit gives them. */
#pragma once

#include <sys/resource.h>

#include "base/error.h"

/* What --rlimit asked for, by the kernel's numbers. */
struct rlimit_wishes {
        bool given[RLIM_NLIMITS];
        uint64_t values[RLIM_NLIMITS];
};

/* NULL for one that Linux does not apply. */
const char *rlimit_name(int resource);

/* Adds NAME=VALUE. */
int rlimit_parse(const char *text, struct rlimit_wishes *wishes, cloche_error *error);

/* Refuses a wish that is above this process's hard limit. */
int rlimits_check(const struct rlimit_wishes *wishes, cloche_error *error);

/* Applies the wishes to this process. Without a wish, the stack and the descriptors get fixed soft limits.
 * All stay within the hard limits. Makes only system calls, and sets errno. */
int rlimits_apply(const struct rlimit_wishes *wishes);

/* Lets this process open as many descriptors as its hard limit allows. */
void raise_descriptor_limit(void);
