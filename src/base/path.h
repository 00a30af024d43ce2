/* Absolute paths as text. */
#pragma once

#include "base/arena.h"

/* What `path` adds to `directory`: "" or "/rest". NULL if it does not lie there. */
const char *path_below(const char *path, const char *directory);

/* An order in which a directory is followed at once by everything below it. */
int path_compare(const char *a, const char *b);

const char *path_name(const char *path);
const char *path_parent(struct arena *arena, const char *path);
const char *path_join(struct arena *arena, const char *directory, const char *name);

/* Starts `path` at `folder` (NULL for the working directory) and drops empty and "." components. Links stay
 * as they were spelled, except before a "..", which only the file system can interpret. */
int path_absolute(struct arena *arena, const char *folder, const char *path, const char **absolute,
                  cloche_error *error);

/* Without links, or NULL with errno set. */
const char *path_canonical(struct arena *arena, const char *path);

/* Whether each component of "/a/b" is a name: not empty, "." or "..". */
bool path_is_plain(const char *path);
