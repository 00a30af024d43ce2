/* The sieve's inner loops for AVX-512. */
#include "redact/sieve.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx512bw,avx512vbmi,avx512vbmi2,bmi,bmi2,popcnt")))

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

/* The two tables are worked out once, before a loop over chunks. */
TARGET static inline uint64_t find_alphabet(const char *chunk, const uint8_t alphabet[16])
{
        const int ones = 0x01010101;
        __m512i rows = _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)alphabet));
        __m512i bits =
                _mm512_set_epi32(8 * ones, 8 * ones, 8 * ones, 8 * ones, 4 * ones, 4 * ones, 4 * ones,
                                 4 * ones, 2 * ones, 2 * ones, 2 * ones, 2 * ones, ones, ones, ones, ones);
        __m512i found = _mm512_permutex2var_epi8(rows & bits, _mm512_loadu_si512(chunk), rows & bits << 4);

        return _mm512_test_epi8_mask(found, found);
}

/* Whole chunks are stored, since a processor is slow to load one that was stored in pieces. */
TARGET static void pad(char *padded, struct bytes text)
{
        size_t at = 0;

        for (; at + CHUNK_SIZE <= text.size; at += CHUNK_SIZE)
                _mm512_storeu_si512(padded + at, _mm512_loadu_si512(text.data + at));
        _mm512_storeu_si512(padded + at,
                            _mm512_maskz_loadu_epi8((UINT64_C(1) << (text.size - at)) - 1, text.data + at));
        _mm512_storeu_si512(padded + at + CHUNK_SIZE, _mm512_setzero_si512());
}

/* A byte beyond ASCII is taken for the one without its top bit, which does no harm: no row or list has one.
 */
TARGET static inline struct hex_bits find_hex(const char *chunk)
{
        enum {
                DIGIT = 1,
                SEPARATOR = 2,
                HINT = 4
        };
        static const uint8_t
                table[128] = {
                        [' '] = SEPARATOR,     ['0' ... '1'] = DIGIT, ['2' ... '7'] = DIGIT | HINT,
                        ['8' ... '9'] = DIGIT, [':'] = SEPARATOR,     ['A' ... 'F'] = DIGIT,
                        ['a' ... 'f'] = DIGIT, ['g' ... 'w'] = HINT,
                };
        __m512i kinds = _mm512_permutex2var_epi8(_mm512_loadu_si512(table), _mm512_loadu_si512(chunk),
                                                 _mm512_loadu_si512(table + 64));

        return (struct hex_bits){ _mm512_test_epi8_mask(kinds, _mm512_set1_epi8(DIGIT)),
                                  _mm512_test_epi8_mask(kinds, _mm512_set1_epi8(SEPARATOR)),
                                  _mm512_test_epi8_mask(kinds, _mm512_set1_epi8(HINT)) };
}

TARGET static inline void compress(char *output, const char *chunk, uint64_t dropped)
{
        _mm512_storeu_si512(output, _mm512_maskz_compress_epi8(~dropped, _mm512_loadu_si512(chunk)));
}

#define VECTOR_SIZE CHUNK_SIZE
#include "redact/kernel.h"

const struct kernel kernel_avx512 = { pad, clean, search, search_hex };
#endif
