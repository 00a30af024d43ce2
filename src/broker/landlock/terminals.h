/* The host's /dev/pts holds everybody's terminals. A worker may open its controlling one, and those that the
 * sandbox has made. */
#pragma once

#include "broker/landlock/places.h"

bool is_terminal(const struct found_file *file);

/* Whether the sandbox has made it, or it is the caller's controlling one. */
bool is_own_terminal(const struct call *call, const struct found_file *file);

/* Returns a descriptor, or -1 with errno set. */
int open_terminal(const struct call *call, const struct found_file *file, int flags);
