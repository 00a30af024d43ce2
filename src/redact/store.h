/* Memory for an automaton's states that is freed all at once, with a table to find them again. */
#pragma once

#include "base/arena.h"

struct store {
        struct arena arena;
        size_t used;   /* of the arena */
        size_t needed; /* of that, right after it was last emptied */
        size_t work;   /* the bytes of text that were worked out to fill it */
        struct store_slot *table;
        size_t table_count, table_size;
};

/* What was needed is not counted, or it could be made again and again. */
static inline bool store_exceeds(const struct store *store, size_t room)
{
        return store->used > store->needed + room;
}

/* Running out of memory is remembered in the arena. */
void *store_allocate(struct store *store, size_t size);

/* An item is kept under an address or a hash, and a number below 8192. */
void *store_find(const struct store *store, uint64_t address, unsigned number);
void store_add(struct store *store, uint64_t address, unsigned number, void *item);
