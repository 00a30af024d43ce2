/* The entrance finds the sorted patterns that start with the last bytes of a stream. No match is shorter than
 * `size`, so an automaton needs no state until a stream has matched that much, which seldom happens by
 * chance. */
#pragma once

#include "redact/bloom.h"
#include "redact/patterns.h"
#include "redact/reserve.h"

struct entrance {
        struct patterns patterns;
        const struct reserve *reserve; /* NULL if that has nothing for this view */
        size_t key_count;
        uint64_t first_bytes[(UCHAR_MAX + 1) / 64]; /* one bit for each that a match may start with */
        unsigned size;
        bool is_large; /* for the processor's cache */
        window mask;
        struct bloom filter;
};

/* It is built in three steps: each pattern is measured, the filter is made in at most `room` bytes, and each
 * pattern is added. */
void entrance_measure(struct entrance *entrance, const struct pattern *pattern);
void entrance_make_filter(struct entrance *entrance, struct arena *arena, size_t room);
void entrance_add(struct entrance *entrance, const struct pattern *pattern, struct pending_bits *pending);

/* The patterns that start with the last `size` bytes of `latest`. */
struct patterns entrance_find(const struct entrance *entrance, window latest, unsigned size);

/* False if no match starts with them. */
bool entrance_may_start(const struct entrance *entrance, window latest, unsigned size);

/* Whether a pattern starts with a byte from `low` to `high`. */
bool entrance_has_first_byte(const struct entrance *entrance, int low, int high);

/* Asks for the words of a large filter that `text` will need after `latest`, so that the waits overlap. */
void entrance_prefetch(const struct entrance *entrance, window latest, struct bytes text, bool skips_breaks);

static inline uint64_t entrance_hash(const struct entrance *entrance, window latest)
{
        latest &= entrance->mask;
        return hash_of_pair((uint64_t)latest, (uint64_t)(latest >> 64));
}

static inline bool entrance_may_open(const struct entrance *entrance, window latest)
{
        return bloom_has_head(&entrance->filter, entrance_hash(entrance, latest));
}
