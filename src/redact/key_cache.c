#include "redact/key_cache.h"

#include <sys/param.h>

enum {
        STRETCH_SIZE = 24,
        STRETCH_BITS = 12,
};

struct key_stretch {
        uint32_t place;
        uint16_t start; /* in the key */
        uint8_t shelf;  /* 0 if it is unused */
        uint8_t size;
        char text[STRETCH_SIZE];
};

void key_cache_start(struct key_cache *cache)
{
        const size_t size = sizeof(struct key_stretch) << STRETCH_BITS;
        void *room = cache->stretches ? NULL : buffer_reserve(&cache->memory, size);

        if (!room)
                return;
        cache->stretches = memset(room, 0, size);
        buffer_commit(&cache->memory, size);
}

void key_cache_release(struct key_cache *cache)
{
        buffer_release(&cache->memory);
}

static void fill(struct key_stretch *stretch, const struct reserve *reserve)
{
        char room[LONGEST_PATTERN + STRETCH_SIZE];
        const struct bytes part = part_bytes(reserve_part(reserve, stretch->shelf, stretch->place)),
                           key = key_write(reserve->shelves[stretch->shelf].kind, part, room,
                                           stretch->start + (size_t)STRETCH_SIZE);

        stretch->size = (uint8_t)(key.size - MIN(key.size, stretch->start));
        memcpy(stretch->text, room + stretch->start, stretch->size);
        explicit_bzero(room, key.size);
}

/* The result is `own` if the cache keeps nothing. */
static inline const struct key_stretch *find(const struct key_cache *cache, const struct reserve *reserve,
                                             uint8_t shelf, uint32_t place, size_t at,
                                             struct key_stretch *own)
{
        const uint16_t start = (uint16_t)(at - at % STRETCH_SIZE);
        const uint64_t hash = (((uint64_t)start * MOST_SHELVES + shelf) << 32 | place) * 0x9e3779b97f4a7c15;
        struct key_stretch *stretch = cache->stretches ? &cache->stretches[hash >> (64 - STRETCH_BITS)] : own;

        if (stretch == own || stretch->place != place || stretch->start != start || stretch->shelf != shelf) {
                *stretch = (struct key_stretch){ .place = place, .start = start, .shelf = shelf };
                fill(stretch, reserve);
        }
        return stretch;
}

static inline void wipe_if_used(struct key_stretch *own, const struct key_stretch *found)
{
        if (found == own)
                explicit_bzero(own, sizeof *own);
}

int key_cache_byte(const struct key_cache *cache, const struct reserve *reserve, uint8_t shelf,
                   uint32_t place, size_t at)
{
        struct key_stretch own;
        const struct key_stretch *stretch = find(cache, reserve, shelf, place, at, &own);
        const size_t offset = at % STRETCH_SIZE;
        const int byte = offset < stretch->size ? (unsigned char)stretch->text[offset] : -1;

        wipe_if_used(&own, stretch);
        return byte;
}

size_t key_cache_least_size(const struct key_cache *cache, const struct reserve *reserve, uint8_t shelf,
                            uint32_t place)
{
        struct key_stretch own;
        const struct key_stretch *stretch = find(cache, reserve, shelf, place, 0, &own);
        const size_t size = stretch->size;

        wipe_if_used(&own, stretch);
        return size;
}
