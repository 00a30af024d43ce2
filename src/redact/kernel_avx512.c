/* The sieve's inner loops for AVX-512. */
#include "redact/sieve.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx512bw,avx512vbmi,avx512vbmi2,gfni,bmi,bmi2,popcnt")))

TARGET static inline uint64_t find_range(const char *chunk, char low, char high)
{
        __m512i bytes = _mm512_loadu_si512(chunk), first = _mm512_set1_epi8(low);

        if (low == high)
                return _mm512_cmpeq_epi8_mask(bytes, first);
        return _mm512_cmple_epu8_mask(_mm512_sub_epi8(bytes, first), _mm512_set1_epi8((char)(high - low)));
}

TARGET static inline uint64_t find_unbroken(const char *chunk)
{
        __m512i bytes = _mm512_loadu_si512(chunk);

        return _mm512_mask_cmpneq_epi8_mask(_mm512_cmpneq_epi8_mask(bytes, _mm512_set1_epi8('\n')), bytes,
                                            _mm512_set1_epi8('\r'));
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

enum {
        DIGIT = 1,
        SEPARATOR = 2,
        HINT = 4,
        HEX_STEP = 4,
};

/* A byte beyond ASCII is taken for the one without its top bit, which does no harm: no row or list has one.
 */
TARGET static inline __m512i find_kinds(const char *chunk, unsigned shift)
{
        static const uint8_t table[128] = {
                [' '] = SEPARATOR,     ['0' ... '1'] = DIGIT, ['2' ... '7'] = DIGIT | HINT,
                ['8' ... '9'] = DIGIT, [':'] = SEPARATOR,     ['A' ... 'F'] = DIGIT,
                ['G' ... 'W'] = HINT,  ['a' ... 'f'] = DIGIT, ['g' ... 'w'] = HINT,
        };

        return _mm512_permutex2var_epi8(_mm512_loadu_si512(table) << shift, _mm512_loadu_si512(chunk),
                                        _mm512_loadu_si512(table + 64) << shift);
}

TARGET static inline struct hex_bits find_hex(const char *chunk)
{
        __m512i kinds = find_kinds(chunk, 0);

        return (struct hex_bits){ _mm512_test_epi8_mask(kinds, _mm512_set1_epi8(DIGIT)),
                                  _mm512_test_epi8_mask(kinds, _mm512_set1_epi8(SEPARATOR)),
                                  _mm512_test_epi8_mask(kinds, _mm512_set1_epi8(HINT)) };
}

/* For two chunks. Each word of the result stands for eight places of both, with one byte for each kind: the
 * first chunk's in its low half. The affine transformation transposes the bits of a word, but from its last
 * byte to its first. */
TARGET static inline __m512i transpose_kinds(const char *chunks)
{
        const __m512i backwards =
                _mm512_broadcast_i32x4(_mm_set_epi64x(0x08090a0b0c0d0e0f, 0x0001020304050607));
        const __m512i single_bits = _mm512_set1_epi64((long long)0x8040201008040201);
        __m512i kinds = find_kinds(chunks, 0) | find_kinds(chunks + CHUNK_SIZE, 4);

        return _mm512_gf2p8affine_epi64_epi8(single_bits, _mm512_shuffle_epi8(kinds, backwards), 0);
}

/* A processor stores only one mask in a cycle, so this does without them. */
TARGET static inline void map_hex(struct hex_bitmaps *maps, size_t word, const char *chunks)
{
        const long long each = 0x0101010101010101;
        /* The bytes with the first kind of four chunks, and then those with the second. */
        const __m512i picks =
                _mm512_set1_epi64(0x3830282018100800) + _mm512_set_epi64(69, 65, 5, 1, 68, 64, 4, 0) * each;
        __m512i first = transpose_kinds(chunks), second = transpose_kinds(chunks + 2 * (size_t)CHUNK_SIZE);
        __m512i digits_and_separators = _mm512_permutex2var_epi8(first, picks, second);
        __m512i hints = _mm512_permutex2var_epi8(first, picks + 2 * each, second);

        _mm256_storeu_si256((__m256i *)(maps->digits + word), _mm512_castsi512_si256(digits_and_separators));
        _mm256_storeu_si256((__m256i *)(maps->separators + word),
                            _mm512_extracti64x4_epi64(digits_and_separators, 1));
        _mm256_storeu_si256((__m256i *)(maps->hints + word), _mm512_castsi512_si256(hints));
}

TARGET static inline void compress(char *output, const char *chunk, uint64_t kept)
{
        _mm512_storeu_si512(output, _mm512_maskz_compress_epi8(kept, _mm512_loadu_si512(chunk)));
}

/* Writes the numbers of the set bits, counted from `base`. There is room for all 64. */
TARGET static inline void list_bits(uint16_t *numbers, uint64_t bits, uint16_t base)
{
        const __m512i counting = _mm512_set1_epi64(0x0706050403020100) +
                                 _mm512_set_epi64(7, 6, 5, 4, 3, 2, 1, 0) * 0x0808080808080808;
        __m512i listed = _mm512_maskz_compress_epi8(bits, counting), bases = _mm512_set1_epi16((short)base);

        _mm512_storeu_si512(numbers,
                            _mm512_add_epi16(bases, _mm512_cvtepu8_epi16(_mm512_castsi512_si256(listed))));
        _mm512_storeu_si512(
                numbers + CHUNK_SIZE / 2,
                _mm512_add_epi16(bases, _mm512_cvtepu8_epi16(_mm512_extracti64x4_epi64(listed, 1))));
}

#define VECTOR_SIZE CHUNK_SIZE
#include "redact/kernel.h"

const struct kernel kernel_avx512 = { pad, clean, search, search_hex };
#endif
