/* Rules out, at memory speed, the parts of a text in which no match starts.
 *
 * A text is taken in blocks of 64 chunks of 64 bytes. It is first cleaned of colour and line breaks, as the
 * patterns' heads are. A place must then pass three tests, each dearer than the one before:
 *
 * 1. A run of bytes starts there that all occur in some head. Spaces and punctuation end most runs early.
 * 2. Of the windows that stand a stride apart, the one that a head would cover from there is in some head.
 * 3. A head starts there, as far as a Bloom filter can tell.
 *
 * Patterns are classed by size, lest a short one slow the others. */
#pragma once

#include <stdalign.h>
#include <sys/param.h>

#include "redact/bloom.h"
#include "redact/patterns.h"

enum {
        /* So many bytes decide whether a head or a row of hex starts at a place. */
        LOOKAHEAD = 32,
        CHUNK_SIZE = 64,
        BLOCK_CHUNKS = 64,
        BLOCK_SIZE = BLOCK_CHUNKS * CHUNK_SIZE,
        /* Two more show how a match that starts in the last one goes on. */
        SEEN_CHUNKS = BLOCK_CHUNKS + 2,
        SEEN_SIZE = SEEN_CHUNKS * CHUNK_SIZE,
        PADDED_SIZE = SEEN_SIZE + 2 * CHUNK_SIZE,
        /* A bitmap has one bit for each byte of a block, and room for what a register reads beyond that. */
        CHUNK_WORDS = CHUNK_SIZE / sizeof(uint64_t),
        BITMAP_WORDS = roundup(SEEN_CHUNKS, CHUNK_WORDS) + CHUNK_WORDS,
        SIZE_CLASSES = 4,
        NIBBLE_BYTES = 4,
        LONGEST_RUN = 12,
        LIST_KEY_SIZE = 4,
};

/* A list of hex is known by some of its first bytes. The very first may touch a word in the line before. */
struct list_keys {
        size_t count;
        struct bloom filter;
        bool has_unprintable; /* otherwise, each of those bytes starts with a digit from 2 to 7 */
};

struct size_class {
        size_t count, shortest, stride;
        uint8_t alphabet[16]; /* by a byte's low half, one bit for each high half without its top bit */
        uint64_t window_mask, head_masks[2];
        struct bloom windows, heads;

        /* For a few short patterns: by each half of each of their first bytes, the groups that allow it. */
        bool uses_nibbles;
        uint8_t nibbles[NIBBLE_BYTES][2][16];
};

/* What the bytes of a chunk may be in a text of hex, one bit each. */
struct hex_bits {
        uint64_t digits, separators;
        /* The digits from 2 to 7 and the letters from g to w, of either case. In a list, none stands between
         * two bytes. */
        uint64_t hints;
};

/* The same for a block. */
struct hex_bitmaps {
        uint64_t digits[BITMAP_WORDS], separators[BITMAP_WORDS], hints[BITMAP_WORDS];
};

/* What the end of a chunk leaves unfinished of a colour sequence; each is 0 or 1. */
struct carry {
        uint64_t escape, parameters, parenthesis;
};

/* Where in a block a match may start: in the chunks whose bits are set, from `start` to before `end`. */
struct suspects {
        uint64_t chunks;
        struct stretch {
                uint8_t start, end;
        } within[BLOCK_CHUNKS];
};

/* A block, and where each of its chunks starts in it. More than a chunk can be read beyond its end. */
struct block {
        const char *data;
        const char *ahead; /* a later block, half of which each of two passes fetches while it works */
        struct suspects *suspects;
        size_t chunks;
        bool goes_on; /* the stream may, beyond what is seen */
        uint16_t offsets[SEEN_CHUNKS + 1];
};

/* A match may start from `first` to `last` of the block's data, or at a line break before that. */
void block_mark(const struct block *block, size_t first, size_t last);

struct sifting {
        struct bytes rest;
        bool last;
        size_t used;
        struct carry carry;
        struct block cleaned;
        struct suspects suspects;
        alignas(CHUNK_SIZE) char clean[PADDED_SIZE], padded[PADDED_SIZE];
};

/* The inner loops, for one instruction set. */
struct kernel {
        /* Copies `text`, with more than a chunk of zeros after it. */
        void (*pad)(char *padded, struct bytes text);
        /* Fills `cleaned`, and tells whether there was any colour. */
        bool (*clean)(struct sifting *sifting, struct bytes text);
        void (*search)(const struct size_class *class, const struct block *block);
        void (*search_hex)(const struct list_keys *keys, const struct block *block);
};

extern const struct kernel kernel_avx512, kernel_avx2, kernel_baseline;

struct sieve {
        const struct kernel *kernel;
        struct size_class clean[SIZE_CLASSES], raw[SIZE_CLASSES];
        bool has_raw, raw_needs_colour; /* the latter: without colour, `clean` finds all that `raw` does */
        struct list_keys list_keys;     /* without words if nothing is decoded */
        size_t shortest; /* 0 if a pattern starts with nothing but line breaks; all is then suspect */
};

/* A sieve is built in the same three steps as an entrance: measure, make the filters, add. Each filter may be
 * made for `least_keys`, and for more as far as `room` bytes allow. */
void sieve_start(struct sieve *sieve);
void sieve_measure_raw(struct sieve *sieve, const struct parts *parts);
void sieve_measure(struct sieve *sieve, const struct pattern *pattern);
void sieve_make_filters(struct sieve *sieve, struct arena *arena, size_t least_keys, size_t room);
void sieve_add(struct sieve *sieve, const struct pattern *pattern, struct pending_bits *pending);

/* `text` starts outside of colour. Unless it is the `last` of its stream, its end is always suspect. */
void sifting_start(struct sifting *sifting, struct bytes text, bool last);
void sifting_release(struct sifting *sifting);

/* Fills `suspects` for the next block. */
void sift_block(const struct sieve *sieve, struct sifting *sifting);

/* Whether a whole text may hold a match. */
bool sieve_suspects(const struct sieve *sieve, struct bytes text);

static inline uint64_t word_at(const char *text)
{
        uint64_t word;

        memcpy(&word, text, sizeof word);
        return word;
}

static inline uint64_t window_hash(const struct size_class *class, const char *text)
{
        return (word_at(text) & class->window_mask) * 0x9e3779b97f4a7c15;
}

static inline uint64_t list_key_hash(uint32_t key)
{
        return hash_of_pair(key, 0);
}

static inline uint64_t head_hash(const struct size_class *class, const char *text)
{
        return hash_of_pair(word_at(text) & class->head_masks[0], word_at(text + 8) & class->head_masks[1]);
}
