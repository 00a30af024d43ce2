/* A Bloom filter that keeps the bits of a key in one word. */
#pragma once

#include "base/arena.h"

enum {
        SMALLEST_BLOOM_BITS = 6,
        /* A filter up to this size is kept nearly empty, and a larger one is kept small. */
        GENEROUS_BLOOM_BITS = 15,
        PENDING_WORDS = 64,
};

struct bloom {
        uint64_t *words;
        unsigned shift; /* from a hash to its word */
};

/* `crowd` keys share a word of a large filter. */
static inline struct bloom make_bloom(struct arena *arena, size_t keys, size_t crowd)
{
        unsigned bits = SMALLEST_BLOOM_BITS;

        while ((bits < GENEROUS_BLOOM_BITS ? 2 : crowd) << bits < keys)
                bits++;
        return (struct bloom){ arena_allocate(arena, sizeof(uint64_t) << bits), 64 - bits };
}

static inline uint64_t *bloom_word(const struct bloom *bloom, uint64_t hash)
{
        return &bloom->words[hash >> bloom->shift];
}

/* Bits that are yet to be set. The words of a large filter are not in the processor's cache, so each is asked
 * for now and changed later, and the waits overlap. */
struct pending_bits {
        struct pending_word {
                uint64_t *word, bits;
        } ring[PENDING_WORDS];
        size_t count;
};

static inline void set_later(struct pending_bits *pending, uint64_t *word, uint64_t bits)
{
        struct pending_word *oldest = &pending->ring[pending->count++ % PENDING_WORDS];

        __builtin_prefetch(word, 1);
        if (oldest->word)
                *oldest->word |= oldest->bits;
        oldest->word = word;
        oldest->bits = bits;
}

static inline void set_pending(struct pending_bits *pending)
{
        for (size_t i = 0; i < PENDING_WORDS; i++)
                set_later(pending, NULL, 0);
}

static inline uint64_t hash_of_pair(uint64_t first, uint64_t second)
{
        first *= 0x9e3779b97f4a7c15;
        return (first ^ first >> 32 ^ second) * 0xd6e8feb86659fd93;
}

static inline uint64_t window_bits(uint64_t hash)
{
        return UINT64_C(1) << (hash >> 32 & 63) | UINT64_C(1) << (hash >> 38 & 63);
}

static inline uint64_t head_bits(uint64_t hash)
{
        return window_bits(hash) | UINT64_C(1) << (hash >> 26 & 63) | UINT64_C(1) << (hash >> 20 & 63);
}

static inline bool bloom_has_head(const struct bloom *bloom, uint64_t hash)
{
        uint64_t word = *bloom_word(bloom, hash);

        if (__builtin_expect(!(word >> (hash >> 32 & 63) & word >> (hash >> 38 & 63) & 1), 1))
                return false;
        return word >> (hash >> 26 & 63) & word >> (hash >> 20 & 63) & 1;
}
