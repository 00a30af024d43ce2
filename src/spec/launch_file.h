/* Applying launch files to a spec. */
#pragma once

#include "base/arena.h"
#include "cloche.h"

/* Where the relative paths in this file start. NULL for "-", a pipe or a descriptor, which have no folder. */
const char *launch_file_folder(struct arena *arena, const char *path);

/* As cloche_spec_load, but as one part of a larger change of the spec, which is not yet moved. */
int launch_file_apply(cloche_spec *spec, const char *path, cloche_error *error);
