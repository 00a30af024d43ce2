/* The file that --stdin names. Through a descriptor of the file itself, even a read-only one, a worker could
 * open it for writing or change its mode. So it gets a sealed copy in memory. */
#pragma once

#include "base/error.h"

/* `path` is canonical. The descriptor is open for reading, at the start. */
int input_file_copy(const char *path, int *copy, cloche_error *error);
