/* The sieve's inner loops for AVX2. */
#include "redact/sieve.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,bmi,bmi2,popcnt")))

typedef uint8_t vector __attribute__((vector_size(32), aligned(1), may_alias));

TARGET static inline uint64_t bits_of(vector flags)
{
        return (uint32_t)_mm256_movemask_epi8((__m256i)flags);
}

TARGET static inline vector look_up(const uint8_t table[16], vector indexes)
{
        return (vector)_mm256_shuffle_epi8(
                _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table)), (__m256i)indexes);
}

#include "redact/narrow_vectors.h"

const struct kernel kernel_avx2 = { pad, clean, search, search_hex };
#endif
