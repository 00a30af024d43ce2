/* Memory for an automaton's states that is freed all at once, with a table to find them again. */
#pragma once

#include "base/arena.h"

struct state;

struct store {
        struct arena arena;
        size_t used, limit; /* of the arena */
        size_t shared;      /* bytes that were worked out but took no room, since they were there already */
        struct store_slot *table;
        size_t table_count, table_size;
};

/* Running out of memory is remembered in the arena. */
void *store_allocate(struct store *store, size_t size);

/* A state is kept under an address and a number below 8192. */
struct state *store_find(const struct store *store, const void *address, unsigned number);
void store_add(struct store *store, const void *address, unsigned number, struct state *state);
