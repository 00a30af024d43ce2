#include "redact/sieve.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx512bw,avx512vbmi2,bmi,bmi2,popcnt")))
#define HAS_COMPRESS
#define HAS_FIND_HEX

TARGET static inline uint64_t find_range(const char *chunk, char low, char high)
{
        __m512i bytes = _mm512_loadu_si512(chunk), first = _mm512_set1_epi8(low);

        if (low == high)
                return _mm512_cmpeq_epi8_mask(bytes, first);
        return _mm512_cmple_epu8_mask(_mm512_sub_epi8(bytes, first), _mm512_set1_epi8((char)(high - low)));
}

TARGET static inline __m512i look_up(const uint8_t table[16], __m512i indexes)
{
        return _mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)table)),
                                   indexes & _mm512_set1_epi8(15));
}

TARGET static inline uint64_t find_nibbles(const char *chunk, const struct size_class *class)
{
        __m512i groups = _mm512_set1_epi8(-1);

#pragma GCC unroll 4
        for (size_t i = 0; i < NIBBLE_BYTES; i++) {
                __m512i bytes = _mm512_loadu_si512(chunk + i);

                groups &= look_up(class->nibbles[i][0], bytes) &
                          look_up(class->nibbles[i][1], _mm512_srli_epi16(bytes, 4));
        }
        return _mm512_test_epi8_mask(groups, groups);
}

TARGET static inline uint64_t find_alphabet(const char *chunk, const uint8_t alphabet[16])
{
        __m512i bytes = _mm512_loadu_si512(chunk);

        return _mm512_test_epi8_mask(look_up(alphabet, bytes),
                                     look_up(HIGH_HALF_BITS, _mm512_srli_epi16(bytes, 4)));
}

/* Both halves of a byte must agree on its kind: 1 is a figure, 2 a letter up to F, 4 a space and 8 a colon.
 */
TARGET static inline void find_hex(const char *chunk, uint64_t *digits, uint64_t *separators)
{
        static const uint8_t by_low[16] = { 5, 3, 3, 3, 3, 3, 3, 1, 1, 1, 8 },
                             by_high[16] = { 0, 0, 4, 9, 2, 0, 2 };
        __m512i bytes = _mm512_loadu_si512(chunk);
        __m512i kinds = look_up(by_low, bytes) & look_up(by_high, _mm512_srli_epi16(bytes, 4));

        *digits = _mm512_test_epi8_mask(kinds, _mm512_set1_epi8(1 | 2));
        *separators = _mm512_test_epi8_mask(kinds, _mm512_set1_epi8(4 | 8));
}

TARGET static inline void compress(char *output, const char *chunk, uint64_t dropped)
{
        _mm512_storeu_si512(output, _mm512_maskz_compress_epi8(~dropped, _mm512_loadu_si512(chunk)));
}

#include "redact/kernel.h"

const struct kernel kernel_avx512 = { clean, search, search_hex };
#endif
