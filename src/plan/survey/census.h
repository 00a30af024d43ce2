/* Which names each folder of a workspace had when it was surveyed. A stage keeps one for the time of a
 * launch, to tell a file that the worker created from one that the host removed meanwhile.
 *
 * A name is kept as a mark of four bytes, so that a large workspace stays cheap. Two names may share a mark,
 * and so only a "no" is certain. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/buffer.h"

struct census_folder {
        const char *path; /* "" for the top, else as in "a/b" */
        uint64_t inode;
        int64_t changed; /* the ctime, or 0 if an equal one proves nothing */
        struct bytes marks;
};

typedef LIST(struct census_folder) census;

void census_add_mark(struct buffer *marks, const char *name);

/* Once a folder's marks are complete. */
void census_sort_marks(struct buffer *marks);

size_t census_folder_size(struct census_folder folder);

/* Fills that many bytes, and returns their end. */
char *census_write_folder(char *room, struct census_folder folder);

/* The folders point into `text`. One that is cut short is left out. */
census census_read(struct arena *arena, struct bytes text);

/* NULL for a folder that did not exist, or that the survey stayed out of. */
const struct census_folder *census_find(const census *folders, const char *path);

bool census_may_have(const struct census_folder *folder, const char *name);
