/* A kernel for a `vector` that is shorter than a chunk, from its bits_of() and look_up(). */
#pragma once

#define HIGH_HALF_BITS ((const uint8_t[16]){ 1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128 })

#define VECTOR_SIZE sizeof(vector)

/* These processors compare only signed bytes, so the range is moved to the lowest of those. */
TARGET static inline vector in_range(vector bytes, char low, char high)
{
        typedef int8_t signed_vector __attribute__((vector_size(VECTOR_SIZE)));

        if (low == high)
                return (vector)(bytes == (uint8_t)low);
        return (vector)((signed_vector)(bytes + (uint8_t)(0x80 - low)) < (int8_t)(INT8_MIN + high - low + 1));
}

TARGET static inline uint64_t find_range(const char *chunk, char low, char high)
{
        uint64_t found = 0;

#pragma GCC unroll 4
        for (size_t at = 0; at < CHUNK_SIZE; at += sizeof(vector))
                found |= bits_of(in_range(*(const vector *)(chunk + at), low, high)) << at;
        return found;
}

TARGET static inline uint64_t find_unbroken(const char *chunk)
{
        uint64_t found = 0;

#pragma GCC unroll 4
        for (size_t at = 0; at < CHUNK_SIZE; at += sizeof(vector)) {
                vector bytes = *(const vector *)(chunk + at);

                found |= bits_of(in_range(bytes, '\n', '\n') | in_range(bytes, '\r', '\r')) << at;
        }
        return ~found;
}

TARGET static inline struct hex_bits find_hex(const char *chunk)
{
        struct hex_bits found = { 0 };

#pragma GCC unroll 4
        for (size_t at = 0; at < CHUNK_SIZE; at += sizeof(vector)) {
                vector bytes = *(const vector *)(chunk + at);

                found.digits |= bits_of(in_range(bytes, '0', '9') | in_range(bytes | 0x20, 'a', 'f')) << at;
                found.separators |= bits_of(in_range(bytes, ' ', ' ') | in_range(bytes, ':', ':')) << at;
                found.hints |= bits_of(in_range(bytes, '2', '7') | in_range(bytes | 0x20, 'g', 'w')) << at;
        }
        return found;
}

#define HEX_STEP 2

TARGET static inline void map_hex(struct hex_bitmaps *maps, size_t word, const char *chunks)
{
#pragma GCC unroll 2
        for (size_t i = 0; i < HEX_STEP; i++) {
                struct hex_bits bits = find_hex(chunks + i * CHUNK_SIZE);

                maps->digits[word + i] = bits.digits;
                maps->separators[word + i] = bits.separators;
                maps->hints[word + i] = bits.hints;
        }
}

TARGET static inline uint64_t find_nibbles(const char *chunk, const struct size_class *class)
{
        uint64_t found = 0;

#pragma GCC unroll 4
        for (size_t at = 0; at < CHUNK_SIZE; at += sizeof(vector)) {
                vector groups = ~(vector){ 0 };

#pragma GCC unroll 4
                for (size_t i = 0; i < NIBBLE_BYTES; i++) {
                        vector bytes = *(const vector *)(chunk + at + i);

                        groups &= look_up(class->nibbles[i][0], bytes & 15) &
                                  look_up(class->nibbles[i][1], bytes >> 4);
                }
                found |= bits_of((vector)(groups != 0)) << at;
        }
        return found;
}

TARGET static inline uint64_t find_alphabet(const char *chunk, const uint8_t alphabet[16])
{
        uint64_t found = 0;

#pragma GCC unroll 4
        for (size_t at = 0; at < CHUNK_SIZE; at += sizeof(vector)) {
                vector bytes = *(const vector *)(chunk + at);

                found |= bits_of((vector)((look_up(alphabet, bytes & 15) &
                                           look_up(HIGH_HALF_BITS, bytes >> 4)) != 0))
                         << at;
        }
        return found;
}

TARGET static inline void copy_chunk(char *output, const char *chunk)
{
#pragma GCC unroll 4
        for (size_t at = 0; at < CHUNK_SIZE; at += sizeof(vector))
                *(vector *)(output + at) = *(const vector *)(chunk + at);
}

/* Copies the text from the first of `resumes` on to its place; with none, from the chunk's last byte on. */
TARGET static inline void resume(char *output, const char *chunk, uint64_t kept, uint64_t resumes)
{
        int at = __builtin_ctzll(resumes | UINT64_C(1) << (CHUNK_SIZE - 1));

        copy_chunk(output + __builtin_popcountll(kept << (CHUNK_SIZE - at)), chunk + at);
}

/* Copies the bytes of a chunk that are in `kept`; writes up to two chunks. How many lines a chunk has
 * cannot be predicted, so the first two take no branch. */
TARGET static inline void compress(char *output, const char *chunk, uint64_t kept)
{
        uint64_t resumes = ~kept << 1 & kept;

        copy_chunk(output, chunk);
#pragma GCC unroll 2
        for (int i = 0; i < 2; i++, resumes &= resumes - 1)
                resume(output, chunk, kept, resumes);
        for (; resumes; resumes &= resumes - 1)
                resume(output, chunk, kept, resumes);
}

/* Writes the numbers of the set bits, counted from `base`, eight without a branch. There is room for all 64.
 */
TARGET static inline void list_bits(uint16_t *numbers, uint64_t bits, uint16_t base)
{
        while (bits)
#pragma GCC unroll 8
                for (int i = 0; i < 8; i++, bits &= bits - 1)
                        *numbers++ =
                                (uint16_t)(base + __builtin_ctzll(bits | UINT64_C(1) << (CHUNK_SIZE - 1)));
}

static void pad(char *padded, struct bytes text)
{
        memset(padded + text.size, 0, CHUNK_SIZE);
        memset(padded + text.size + CHUNK_SIZE, 0, CHUNK_SIZE);
        memcpy(padded, text.data, text.size);
}

#include "redact/kernel.h"
