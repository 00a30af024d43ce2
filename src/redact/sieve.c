#include "redact/sieve.h"

#include <sys/param.h>
#ifdef __x86_64__
#include <sys/platform/x86.h>
#endif

#include "secret/secrets.h"

enum {
        MOST_NIBBLE_PATTERNS = 32,
        LARGEST_NIBBLE_STRIDE = 8,
        SMALLEST_FILTER_BITS = 6,
        LARGEST_FILTER_BITS = 20,
};

/* Asks libc, which has already paid for CPUID: in a virtual machine that instruction is slow. */
static const struct kernel *best_kernel(void)
{
#ifdef __x86_64__
        if (!CPU_FEATURE_ACTIVE(AVX2) || !CPU_FEATURE_ACTIVE(BMI2))
                return &kernel_baseline;
        return CPU_FEATURE_ACTIVE(AVX512BW) && CPU_FEATURE_ACTIVE(AVX512_VBMI2) ? &kernel_avx512
                                                                                : &kernel_avx2;
#else
        return &kernel_baseline;
#endif
}

typedef void (*head_visitor)(struct size_class *class, const char *head, size_t size);

static void visit_heads(struct sieve *sieve, const struct patterns views[VIEW_COUNT], head_visitor visit)
{
        char head[HEAD_SIZE + sizeof(uint64_t)] = "";

        for (enum view view = 0; view < VIEW_COUNT; view++)
                for (size_t i = 0; i < views[view].count; i++) {
                        const struct pattern *pattern = &views[view].items[i];
                        struct size_class *classes = view == VIEW_RAW ? sieve->raw : sieve->clean;
                        size_t size = pattern->size;

                        memcpy(head, pattern->text, size);
                        for (char *at; view == VIEW_VISIBLE && (at = memchr(head, '\n', size));)
                                memmove(at, at + 1, --size - (size_t)(at - head));
                        sieve->shortest = MIN(sieve->shortest, size);
                        if (size)
                                visit(&classes[(size >= 4) + (size >= 8) + (size >= 16)], head, size);
                }
        explicit_bzero(head, sizeof head);
}

static void measure_head(struct size_class *class, const char *head, size_t size)
{
        (void)head;
        class->shortest = class->count++ ? MIN(class->shortest, size) : size;
}

static void size_filters(struct size_class *class, struct arena *arena)
{
        unsigned bits = SMALLEST_FILTER_BITS;

        if (!class->count)
                return;
        class->window_size = class->shortest < 16 ? MIN(class->shortest, 6) : 8;
        class->window_mask = UINT64_MAX >> (64 - 8 * class->window_size);
        class->stride = class->shortest - class->window_size + 1;
        class->uses_nibbles = class->count <= MOST_NIBBLE_PATTERNS && class->stride <= LARGEST_NIBBLE_STRIDE;
        /* Fewer windows keep the largest filter from filling up. */
        class->stride =
                class->uses_nibbles ? 1 : MIN(class->stride, (8U << LARGEST_FILTER_BITS) / class->count + 1);
        while (bits < LARGEST_FILTER_BITS && 2U << bits < class->count * class->stride)
                bits++;
        class->shift = 64 - bits;
        class->filters = arena_allocate(arena, 2 * sizeof(uint64_t) << bits);
        for (size_t i = class->shortest; i < NIBBLE_BYTES; i++)
                memset(class->nibbles[i], 0xff, sizeof class->nibbles[i]);
        class->count = 0;
}

static void add_head(struct size_class *class, const char *head, size_t size)
{
        uint8_t group = (uint8_t)(1U << class->count++ % 8);
        const struct size_class settled = *class;

        for (size_t at = 0; at < settled.stride; at++)
                for (unsigned filter = 0; filter < 2; filter++) {
                        uint64_t hash = window_hash(&settled, head + at, filter);

                        *filter_word(&settled, hash, filter) |= filter_bits(hash, filter);
                }
        for (size_t i = 0; class->uses_nibbles && i < MIN(size, NIBBLE_BYTES); i++) {
                class->nibbles[i][0][head[i] & 15] |= group;
                class->nibbles[i][1][(unsigned char)head[i] >> 4] |= group;
        }
}

void sieve_build(struct sieve *sieve, struct arena *arena, const struct patterns views[VIEW_COUNT])
{
        *sieve = (struct sieve){ .kernel = best_kernel(),
                                 .shortest = SIZE_MAX,
                                 .has_raw = views[VIEW_RAW].count,
                                 .raw_needs_colour = true };
        for (size_t i = 0; i < views[VIEW_RAW].count; i++) {
                struct bytes part = *views[VIEW_RAW].items[i].part;

                if (part.size < SHORTEST_DISTINCT_SECRET || memchr(part.data, '\r', part.size))
                        sieve->raw_needs_colour = false;
        }
        visit_heads(sieve, views, measure_head);
        for (size_t i = 0; i < SIZE_CLASSES; i++) {
                size_filters(&sieve->clean[i], arena);
                size_filters(&sieve->raw[i], arena);
        }
        if (!arena->exhausted)
                visit_heads(sieve, views, add_head);
}

void sifting_start(struct sifting *sifting, struct bytes text, bool last)
{
        sifting->rest = text;
        sifting->last = last;
        sifting->used = MIN(text.size, SEEN_SIZE);
        sifting->carry = (struct carry){ 0 };
}

void sifting_release(struct sifting *sifting)
{
        explicit_bzero(sifting->clean, sifting->used);
        explicit_bzero(sifting->padded, sifting->used);
}

/* Also gives the chunks that are followed by too little to judge them, unless nothing more `follows`. */
static uint64_t search(const struct sieve *sieve, const struct size_class *classes, const struct block *block,
                       bool follows)
{
        uint64_t chunks = 0;

        for (const struct size_class *class = classes; class < classes + SIZE_CLASSES; class ++)
                if (class->count)
                        chunks |= sieve->kernel->search(class, block);
        for (size_t chunk = MIN(block->chunks, BLOCK_CHUNKS);
             follows && chunk && block->offsets[chunk] + HEAD_SIZE > block->offsets[block->chunks]; chunk--)
                chunks |= UINT64_C(1) << (chunk - 1);
        return chunks;
}

uint64_t sift_block(const struct sieve *sieve, struct sifting *sifting)
{
        struct bytes rest = sifting->rest, text = { rest.data, MIN(rest.size, SEEN_SIZE) };
        bool follows = !sifting->last || rest.size > SEEN_SIZE;
        size_t taken = MIN(rest.size, BLOCK_SIZE);

        sifting->rest = (struct bytes){ rest.data + taken, rest.size - taken };
        if (!sieve->shortest)
                return UINT64_MAX >> (BLOCK_CHUNKS - howmany(taken, CHUNK_SIZE));
        if (rest.size < PADDED_SIZE) {
                text.data = memcpy(sifting->padded, text.data, text.size);
                memset(sifting->padded + text.size, 0, 2 * (size_t)CHUNK_SIZE);
        }

        bool has_colour = sieve->kernel->clean(sifting, text);
        uint64_t chunks = search(sieve, sieve->clean, &sifting->cleaned, follows);
        if (!sieve->has_raw || (sieve->raw_needs_colour && !has_colour))
                return chunks;

        struct block raw;
        raw.data = text.data;
        raw.chunks = sifting->cleaned.chunks;
        for (size_t chunk = 0; chunk <= raw.chunks; chunk++)
                raw.offsets[chunk] = (uint16_t)MIN(chunk * CHUNK_SIZE, text.size);
        return chunks | search(sieve, sieve->raw, &raw, follows);
}

bool sieve_suspects(const struct sieve *sieve, struct bytes text)
{
        struct sifting sifting;
        bool suspect = false;

        if (text.size < sieve->shortest)
                return false;
        sifting_start(&sifting, text, true);
        while (sifting.rest.size && !suspect)
                suspect = sift_block(sieve, &sifting) != 0;
        sifting_release(&sifting);
        return suspect;
}
