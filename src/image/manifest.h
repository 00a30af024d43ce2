/* What an unpacked `docker save` or `podman save` says about its images. */
#pragma once

#include "base/json.h"

/* Whether the directory holds saved images, and is not itself a root file system. */
bool holds_saved_images(int directory);

/* Gives [{"digest", "names", "env", "layers": [{"path", "digest"}]}], with one item for each digest. A
 * layer's digest is that of its expanded tar. */
int manifest_read(int directory, json_t **images, cloche_error *error);

/* Opens a file that a manifest names. */
int manifest_open(int directory, const char *path, int *fd, cloche_error *error);
