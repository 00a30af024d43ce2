#pragma once

#include "base/arena.h"

/* Where the relative paths in this file start. NULL for "-", a pipe or a descriptor, which have no folder. */
const char *launch_file_folder(struct arena *arena, const char *path);
