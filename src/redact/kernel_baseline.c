/* With what every processor of its kind has: SSE2 or NEON. */
#include "redact/sieve.h"

#define TARGET

typedef uint8_t vector __attribute__((vector_size(16), aligned(1), may_alias));

#ifdef __x86_64__
#include <emmintrin.h>

static inline uint64_t bits_of(vector flags)
{
        return (uint32_t)_mm_movemask_epi8((__m128i)flags);
}

/* SSE2 cannot shuffle bytes. Allowing every group leaves the work to the filters. */
static inline vector look_up(const uint8_t table[16], vector indexes)
{
        (void)table;
        return indexes | 0xff;
}
#else
#include <arm_neon.h>

static inline uint64_t bits_of(vector flags)
{
        uint8x16_t bits = flags & (vector){ 1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128 };

        return vaddv_u8(vget_low_u8(bits)) | (uint64_t)vaddv_u8(vget_high_u8(bits)) << 8;
}

static inline vector look_up(const uint8_t table[16], vector indexes)
{
        return vqtbl1q_u8(vld1q_u8(table), indexes);
}
#endif

#include "redact/narrow_vectors.h"

const struct kernel kernel_baseline = { pad, clean, search, search_hex };
