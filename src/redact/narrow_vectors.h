/* A kernel for a `vector` that is shorter than a chunk, from its bits_of() and look_up(). */
#pragma once

#define HIGH_HALF_BITS ((const uint8_t[16]){ 1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128 })

TARGET static inline uint64_t find_range(const char *chunk, char low, char high)
{
        uint64_t found = 0;

#pragma GCC unroll 4
        for (size_t at = 0; at < CHUNK_SIZE; at += sizeof(vector)) {
                vector bytes = *(const vector *)(chunk + at);

                found |= bits_of((vector)(low == high ? bytes == (uint8_t)low
                                                      : bytes - (uint8_t)low <= (uint8_t)(high - low)))
                         << at;
        }
        return found;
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

#include "redact/kernel.h"
