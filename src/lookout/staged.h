/* Hides the host's new files in a stage by removing them from the overlay; see stage/latecomers.h. */
#pragma once

#include "lookout/sentry.h"

/* Says whether the file needs no cover, because it is hidden that way or the worker finds the stage's own
 * there. It is hidden if `new_part`, which is the path or a folder above it or NULL, was not there at the
 * start. */
bool leave_to_stage(struct sentry *sentry, const char *path, const char *new_part);
