/* Opening a FIFO waits for its other end. If the caller is killed meanwhile, the broker's thread would stay
 * behind as a reader or a writer, and take the place of the next real one. */
#pragma once

#include "broker/landlock/places.h"

/* Returns a descriptor, or -1 with errno set. */
int open_fifo(const struct call *call, const struct found_file *file, int flags);
