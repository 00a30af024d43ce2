/* A directory that is treated as the root: no link in it leads out. These return -1 with errno set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

int root_open(int root, const char *path, int flags);

/* Opens a directory, and first makes it and its parents if they are missing. `path` is borrowed for cutting.
 * A link that leads nowhere gives EXDEV. */
int root_make_directory(int root, char *path);

/* Whether a link in `directory` with this text climbs above the root. */
bool root_is_left_by(int root, const char *directory, const char *text);

/* The bytes in the files below `path`. */
int root_measure(const char *path, uint64_t *size);
