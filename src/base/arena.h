/* Memory that is wiped and released all at once, for strings and lists that live as long as their owner.
 *
 * Running out is remembered and not returned: a string then comes back empty and a list stays as it was. Code
 * that only computes goes on, and its owner calls arena_check before anything acts on the result. */
#pragma once

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"

struct arena {
        struct arena_block *blocks;
        struct arena_mapping *mappings;
        size_t size; /* of all that was allocated */
        bool exhausted;
        int trouble; /* the errno of a look-up that gave no answer; see lookup.h */
};

void arena_release(struct arena *arena);

/* Passes `result` on, unless memory ran out or a look-up failed. That is then reported instead, since it may
 * have caused any later error. */
int arena_check(const struct arena *arena, int result, cloche_error *error);

/* Zeroed, or NULL. */
void *arena_allocate(struct arena *arena, size_t size);

/* The same for large data that is not secret, and is never wiped. It lies outside the heap, and a fork copies
 * none of its pages, so it does not count against backend_should_fork. */
void *arena_map(struct arena *arena, size_t size);

const char *arena_copy(struct arena *arena, struct bytes text);
const char *arena_format(struct arena *arena, const char *format, ...) PRINTF(2);

/* `text` with `with` in place of each `part`, or `text` itself if it has none. */
const char *arena_replace(struct arena *arena, const char *text, const char *part, const char *with);

static inline const char *arena_string(struct arena *arena, const char *text)
{
        return arena_copy(arena, bytes_of(text));
}

#define LIST(type)                      \
        struct {                        \
                type *items;            \
                size_t count, capacity; \
        }

typedef LIST(const char *) string_list;

bool arena_grow(struct arena *arena, void *items, size_t *capacity, size_t item_size);

#define list_add(arena, list, ...)                                                           \
        do {                                                                                 \
                typeof(*(list)->items) added_item = __VA_ARGS__;                             \
                if ((list)->count < (list)->capacity ||                                      \
                    arena_grow(arena, &(list)->items, &(list)->capacity, sizeof added_item)) \
                        (list)->items[(list)->count++] = added_item;                         \
        } while (0)

/* Gives an empty list room for so many items, so that it need not grow in steps. */
#define list_reserve(arena, list, room)                                                           \
        do {                                                                                      \
                size_t wanted_room = (room);                                                      \
                if (wanted_room &&                                                                \
                    ((list)->items = arena_allocate(arena, wanted_room * sizeof *(list)->items))) \
                        (list)->capacity = wanted_room;                                           \
        } while (0)

#define list_each(item, list) \
        for (__auto_type item = (list)->items; item && item < (list)->items + (list)->count; item++)

#define list_sort(list, compare) \
        ((list)->count ? qsort((list)->items, (list)->count, sizeof *(list)->items, compare) : (void)0)

/* For qsort and bsearch over strings, or over structures that start with one. */
int compare_strings(const void *a, const void *b);

void list_sort_unique(string_list *list);
bool list_has(const string_list *list, const char *text);
bool sorted_has(const string_list *sorted, const char *text);
