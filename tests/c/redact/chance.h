/* Random choices that are the same in each run, and a check that needs only libc. */
#pragma once

#include <stdio.h>
#include <sys/param.h>

#include "base/buffer.h"

#define CHECK(condition) \
        ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

/* Defined beside main. */
extern uint64_t seed;

static inline size_t below(size_t bound)
{
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        return (seed >> 33) % bound;
}

static inline void append_random(struct buffer *text, const char *alphabet, size_t size)
{
        while (size--)
                buffer_append(
                        text,
                        &(char){ (char)(*alphabet ? alphabet[below(strlen(alphabet))] : (int)below(256)) },
                        1);
}

static inline bool are_equal(const struct buffer *a, const struct buffer *b)
{
        return a->size == b->size && memcmp(buffer_bytes(a).data, buffer_bytes(b).data, a->size) == 0;
}
