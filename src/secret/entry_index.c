#include "secret/entry_index.h"

#include <search.h>

struct pair {
        const char *name, *value;
};

void entry_index_release(struct entry_index *index)
{
        tdestroy(index->tree, leave_to_arena);
}

void entry_index_set(struct entry_index *index, struct arena *arena, const char *name, const char *value)
{
        struct pair *pair = arena_allocate(arena, sizeof *pair), **held = NULL;

        if (pair) {
                pair->name = name;
                held = tsearch(pair, &index->tree, compare_strings);
        }
        if (held)
                (*held)->value = value;
        arena->exhausted |= !held;
}

const char *entry_index_find(const struct entry_index *index, const char *name)
{
        struct pair *const *found = tfind(&name, &index->tree, compare_strings);

        return found ? (*found)->value : NULL;
}
