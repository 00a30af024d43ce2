/* Images: the root file systems that --image names, kept below CLOCHE_HOME. */
#pragma once

#include "cloche.h"

#pragma GCC visibility push(default)

/* Hears how many bytes of a step ("reading", "layer 2 of 5") are done; `total` is 0 for a stream. Returns 0
 * to go on, or -1 to cancel the load. */
typedef int (*cloche_progress)(void *context, const char *step, uint64_t done, uint64_t total);

/* Stores a root file system tar or the output of `docker save` or `podman save` ("-" is standard input), all
 * or nothing. Without a `name` the archive's own are used. Gives what it stored, as cloche_image_list would.
 * `progress` and `json` may be NULL. */
int cloche_image_load(const char *path, const char *name, cloche_progress progress, void *context,
                      char **json, cloche_error *error);

/* Gives [{"name", "digest", "size"}], sorted by name, to be released with free(). */
int cloche_image_list(char **json, cloche_error *error);

/* Removes a name, and the files once no other name and no running worker needs them. */
int cloche_image_remove(const char *name, cloche_error *error);

#pragma GCC visibility pop
