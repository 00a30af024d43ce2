#include "redact/store.h"

#include <stdalign.h>
#include <sys/param.h>

enum {
        FIRST_TABLE_SIZE = 16,
        NUMBER_BITS = 13,
};

struct store_slot {
        uint64_t key;
        void *item;
};

void *store_allocate(struct store *store, size_t size)
{
        store->used += roundup(size, alignof(max_align_t));
        return arena_allocate(&store->arena, size);
}

static uint64_t key_of(uint64_t address, unsigned number)
{
        return address << NUMBER_BITS | number;
}

static struct store_slot *find_slot(const struct store *store, uint64_t key)
{
        for (uint64_t hash = (key ^ key >> NUMBER_BITS) * 0x9e3779b97f4a7c15 >> 32;; hash++) {
                struct store_slot *slot = &store->table[hash & (store->table_size - 1)];

                if (slot->key == key || !slot->key)
                        return slot;
        }
}

void *store_find(const struct store *store, uint64_t address, unsigned number)
{
        return store->table ? find_slot(store, key_of(address, number))->item : NULL;
}

static bool grow_table(struct store *store)
{
        struct store_slot *old = store->table;
        size_t old_size = store->table_size, size = MAX(2 * old_size, FIRST_TABLE_SIZE);
        struct store_slot *table = store_allocate(store, size * sizeof *table);

        if (!table)
                return false;
        store->table = table;
        store->table_size = size;
        for (size_t i = 0; i < old_size; i++)
                if (old[i].key)
                        *find_slot(store, old[i].key) = old[i];
        return true;
}

void store_add(struct store *store, uint64_t address, unsigned number, void *item)
{
        if (2 * store->table_count >= store->table_size && !grow_table(store))
                return;
        *find_slot(store, key_of(address, number)) = (struct store_slot){ key_of(address, number), item };
        store->table_count++;
}
