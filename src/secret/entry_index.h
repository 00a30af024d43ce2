/* The latest value of each name, for references to find. It borrows the names and the values. */
#pragma once

#include "base/arena.h"

struct entry_index {
        void *tree; /* for tsearch() */
};

void entry_index_release(struct entry_index *index);

/* Notes a shortage of memory in the arena, which must outlive the index. */
void entry_index_set(struct entry_index *index, struct arena *arena, const char *name, const char *value);

/* NULL for a name that was never set. */
const char *entry_index_find(const struct entry_index *index, const char *name);

/* For tdestroy(), where the tree's items belong to an arena. */
static inline void leave_to_arena(void *item)
{
        (void)item;
}
