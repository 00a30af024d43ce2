#include "redact/sieve.h"

#include <limits.h>
#include <sys/param.h>
#ifdef __x86_64__
#include <sys/platform/x86.h>
#endif

#include "base/span.h"
#include "secret/secrets.h"

enum {
        MOST_NIBBLE_PATTERNS = 32,
};

/* Asks libc, which has already paid for CPUID: in a virtual machine that instruction is slow. */
static const struct kernel *best_kernel(void)
{
#ifdef __x86_64__
        if (!CPU_FEATURE_ACTIVE(AVX2) || !CPU_FEATURE_ACTIVE(BMI2))
                return &kernel_baseline;
        return CPU_FEATURE_ACTIVE(AVX512BW) && CPU_FEATURE_ACTIVE(AVX512_VBMI) &&
                               CPU_FEATURE_ACTIVE(AVX512_VBMI2)
                       ? &kernel_avx512
                       : &kernel_avx2;
#else
        return &kernel_baseline;
#endif
}

/* What the sieve sees of a pattern's shortest match. */
static size_t write_head(const struct pattern *pattern, enum view view, char *head)
{
        size_t size = pattern_shortest_match(pattern);

        memcpy(head, pattern->head, HEAD_SIZE);
        for (char *at; view == VIEW_VISIBLE && (at = memchr(head, '\n', size));)
                memmove(at, at + 1, --size - (size_t)(at - head));
        return view == VIEW_NAMED ? (size_t)(skip_to(head, head + size, " \n") - head) : size;
}

static struct size_class *class_of(struct sieve *sieve, enum view view, size_t size)
{
        return (view == VIEW_RAW ? sieve->raw : sieve->clean) + (size >= 4) + (size >= 8) +
               (size >= LONGEST_RUN);
}

void sieve_measure(struct sieve *sieve, const struct pattern *pattern)
{
        enum view view = form_at(pattern->form)->view;
        char head[HEAD_SIZE];
        size_t size = write_head(pattern, view, head);
        struct size_class *class = class_of(sieve, view, size);

        sieve->shortest = MIN(sieve->shortest, size);
        sieve->list_keys.count += view == VIEW_VISIBLE;
        if (size)
                class->shortest = class->count++ ? MIN(class->shortest, size) : size;
        explicit_bzero(head, sizeof head);
}

static uint64_t mask_of(size_t size)
{
        return size >= 8 ? UINT64_MAX : (UINT64_C(1) << 8 * size) - 1;
}

static void size_filters(struct size_class *class, struct arena *arena, size_t most_keys)
{
        size_t shortest = class->shortest, keys = MIN(class->count, most_keys);

        if (!class->count)
                return;
        class->uses_nibbles = class->count <= MOST_NIBBLE_PATTERNS && shortest < 8;
        /* The widest that leaves a window of five bytes. */
        class->stride = shortest >= 12 ? 8 : shortest >= 8 ? 4 : shortest >= 6 ? 2 : 1;
        class->window_mask = mask_of(shortest - class->stride + 1);
        class->head_masks[0] = mask_of(shortest);
        class->head_masks[1] = mask_of(MAX(shortest, 8) - 8);
        class->windows = make_bloom(arena, keys * class->stride, 16);
        class->heads = make_bloom(arena, keys, 3);
        for (size_t i = shortest; i < NIBBLE_BYTES; i++)
                memset(class->nibbles[i], 0xff, sizeof class->nibbles[i]);
        class->count = 0;
}

static void add_head(struct size_class *class, const char *head, size_t size, struct pending_bits *pending)
{
        uint8_t group = (uint8_t)(1U << class->count++ % 8);
        uint64_t hash = head_hash(class, head);

        set_later(pending, bloom_word(&class->heads, hash), head_bits(hash));
        for (size_t at = 0; at < class->stride; at++) {
                hash = window_hash(class, head + at);
                set_later(pending, bloom_word(&class->windows, hash), window_bits(hash));
        }
        for (size_t i = 0; i < MIN(class->shortest, LONGEST_RUN); i++)
                class->alphabet[head[i] & 15] |= (uint8_t)(1U << (head[i] >> 4 & 7));
        for (size_t i = 0; class->uses_nibbles && i < MIN(size, NIBBLE_BYTES); i++) {
                class->nibbles[i][0][head[i] & 15] |= group;
                class->nibbles[i][1][(unsigned char)head[i] >> 4] |= group;
        }
}

static void add_list_key(struct list_keys *keys, const struct pattern *pattern, struct pending_bits *pending)
{
        uint32_t key = 0;

        for (const char *at = pattern->head + 1; at <= pattern->head + LIST_KEY_SIZE; at++) {
                key = key << CHAR_BIT | (unsigned char)*at;
                keys->has_unprintable |= pattern->form != FORM_FRAMED && (*at < ' ' || *at & 0x80);
        }
        set_later(pending, bloom_word(&keys->filter, list_key_hash(key)), head_bits(list_key_hash(key)));
}

void sieve_add(struct sieve *sieve, const struct pattern *pattern, struct pending_bits *pending)
{
        enum view view = form_at(pattern->form)->view;
        char head[HEAD_SIZE];
        size_t size = write_head(pattern, view, head);

        if (size)
                add_head(class_of(sieve, view, size), head, size, pending);
        if (view == VIEW_VISIBLE)
                add_list_key(&sieve->list_keys, pattern, pending);
        explicit_bzero(head, sizeof head);
}

void sieve_start(struct sieve *sieve)
{
        *sieve = (struct sieve){ .kernel = best_kernel(), .shortest = SIZE_MAX, .raw_needs_colour = true };
}

void sieve_measure_raw(struct sieve *sieve, struct patterns raw)
{
        sieve->has_raw = raw.count;
        for (size_t i = 0; i < raw.count; i++) {
                struct bytes part = part_bytes(&raw.parts[raw.items[i].part]);

                if (part.size < SHORTEST_DISTINCT_SECRET || memchr(part.data, '\r', part.size))
                        sieve->raw_needs_colour = false;
        }
}

void sieve_make_filters(struct sieve *sieve, struct arena *arena, size_t most_keys)
{
        for (size_t i = 0; i < SIZE_CLASSES; i++) {
                size_filters(&sieve->clean[i], arena, most_keys);
                size_filters(&sieve->raw[i], arena, most_keys);
        }
        if (sieve->list_keys.count)
                sieve->list_keys.filter = make_bloom(arena, MIN(sieve->list_keys.count, most_keys), 16);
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

/* Also gives the chunks that are followed by too little to judge them. */
static uint64_t search(const struct sieve *sieve, const struct size_class *classes, const struct block *block)
{
        uint64_t chunks = 0;

        for (const struct size_class *class = classes; class < classes + SIZE_CLASSES; class ++)
                if (class->count)
                        chunks |= sieve->kernel->search(class, block);
        for (size_t chunk = MIN(block->chunks, BLOCK_CHUNKS);
             block->goes_on && chunk && block->offsets[chunk] + LOOKAHEAD > block->offsets[block->chunks];
             chunk--)
                chunks |= UINT64_C(1) << (chunk - 1);
        return chunks;
}

uint64_t sift_block(const struct sieve *sieve, struct sifting *sifting)
{
        struct bytes rest = sifting->rest, text = { rest.data, MIN(rest.size, SEEN_SIZE) };
        size_t taken = MIN(rest.size, BLOCK_SIZE);

        sifting->rest = (struct bytes){ rest.data + taken, rest.size - taken };
        if (!sieve->shortest)
                return UINT64_MAX >> (BLOCK_CHUNKS - howmany(taken, CHUNK_SIZE));
        if (rest.size < PADDED_SIZE) {
                sieve->kernel->pad(sifting->padded, text);
                text.data = sifting->padded;
        }

        sifting->cleaned.ahead = rest.data + MIN(rest.size, BLOCK_SIZE);
        sifting->cleaned.goes_on = !sifting->last || rest.size > SEEN_SIZE;
        bool has_colour = sieve->kernel->clean(sifting, text);
        uint64_t chunks = search(sieve, sieve->clean, &sifting->cleaned);
        if (sieve->list_keys.filter.words)
                chunks |= sieve->kernel->search_hex(&sieve->list_keys, &sifting->cleaned);
        if (!sieve->has_raw || (sieve->raw_needs_colour && !has_colour))
                return chunks;

        struct block raw;
        raw.data = text.data;
        raw.goes_on = sifting->cleaned.goes_on;
        raw.chunks = sifting->cleaned.chunks;
        for (size_t chunk = 0; chunk <= raw.chunks; chunk++)
                raw.offsets[chunk] = (uint16_t)MIN(chunk * CHUNK_SIZE, text.size);
        return chunks | search(sieve, sieve->raw, &raw);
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
