/* Gives the bytes of the keys on a reserve's shelves. A key can only be written out from its start, so the
 * stretches that were asked for last are kept. */
#pragma once

#include "redact/reserve.h"

/* A cache that is all zeros gives the right bytes too, but keeps nothing. */
struct key_cache {
        struct key_stretch *stretches;
        struct buffer memory; /* for them, unless they are borrowed */
};

/* Does nothing the second time. Running out of memory is remembered in the buffer. */
void key_cache_start(struct key_cache *cache);
void key_cache_release(struct key_cache *cache);

static inline struct key_cache key_cache_borrow(const struct key_cache *cache)
{
        return (struct key_cache){ .stretches = cache->stretches };
}

/* Of the key at a place on a shelf other than the first; -1 if it has ended before. */
int key_cache_byte(const struct key_cache *cache, const struct reserve *reserve, uint8_t shelf,
                   uint32_t place, size_t at);

/* The size of that key, or of its first stretch if it is longer. */
size_t key_cache_least_size(const struct key_cache *cache, const struct reserve *reserve, uint8_t shelf,
                            uint32_t place);
