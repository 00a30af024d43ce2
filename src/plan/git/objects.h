/* Reads one small object of a repository, loose or packed. A worker may have written all of these files, so
 * no link is followed, and the caller must check the content against its hash. */
#pragma once

#include "base/buffer.h"
#include "plan/git/index.h"

/* False if the object is above 1 MiB, damaged, or only in another repository. */
bool git_object_read(struct arena *arena, const struct git_index *index, const unsigned char *hash,
                     struct buffer *content);
