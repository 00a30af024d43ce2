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
        /* In the large filters of one class, after their sizes are rounded up. */
        MOST_BYTES_PER_KEY = 14,
};

/* Asks libc, which has already paid for CPUID: in a virtual machine that instruction is slow. */
static const struct kernel *best_kernel(void)
{
#ifdef __x86_64__
        if (!CPU_FEATURE_ACTIVE(AVX2) || !CPU_FEATURE_ACTIVE(BMI2))
                return &kernel_baseline;
        return CPU_FEATURE_ACTIVE(AVX512BW) && CPU_FEATURE_ACTIVE(AVX512_VBMI) &&
                               CPU_FEATURE_ACTIVE(AVX512_VBMI2) && CPU_FEATURE_ACTIVE(GFNI)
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

void sieve_measure_raw(struct sieve *sieve, const struct parts *parts)
{
        sieve->has_raw = true;
        for (size_t i = 0; i < parts_count(parts); i++) {
                struct bytes part = part_bytes(&parts_items(parts)[i]);

                if (part.size < SHORTEST_DISTINCT_SECRET || memchr(part.data, '\r', part.size))
                        sieve->raw_needs_colour = false;
        }
}

void sieve_make_filters(struct sieve *sieve, struct arena *arena, size_t least_keys, size_t room)
{
        size_t used_classes = 0;

        for (size_t i = 0; i < SIZE_CLASSES; i++)
                used_classes += (size_t)(sieve->clean[i].count > 0) + (sieve->raw[i].count > 0);

        const size_t most_keys = least_keys + room / MOST_BYTES_PER_KEY / MAX(used_classes, 1);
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
        sifting->cleaned.suspects = &sifting->suspects;
        sifting->used = MIN(text.size, SEEN_SIZE);
        sifting->carry = (struct carry){ 0 };
}

void sifting_release(struct sifting *sifting)
{
        explicit_bzero(sifting->clean, sifting->used);
        explicit_bzero(sifting->padded, sifting->used);
}

static void suspect(struct suspects *suspects, size_t chunk, size_t start, size_t end)
{
        struct stretch *within = &suspects->within[chunk];

        if (suspects->chunks >> chunk & 1)
                *within = (struct stretch){ (uint8_t)MIN(start, within->start),
                                            (uint8_t)MAX(end, within->end) };
        else
                *within = (struct stretch){ (uint8_t)start, (uint8_t)end };
        suspects->chunks |= UINT64_C(1) << chunk;
}

/* It is not known which bytes of a chunk were dropped, so each end of the stretch allows for all of them. */
void block_mark(const struct block *block, size_t first, size_t last)
{
        const uint16_t *offsets = block->offsets;
        size_t count = MIN(block->chunks, BLOCK_CHUNKS), chunk = MAX(first / CHUNK_SIZE, 1) - 1;

        while (chunk < count && offsets[chunk + 1] < first)
                chunk++;
        for (; chunk < count && offsets[chunk] <= last; chunk++) {
                size_t before = first - MIN(first, offsets[chunk]);
                size_t after = offsets[chunk + 1] - MIN(last + 1, offsets[chunk + 1]);

                if (before + after < CHUNK_SIZE)
                        suspect(block->suspects, chunk, before, CHUNK_SIZE - after);
        }
}

/* Also marks what is followed by too little to judge it. */
static void search(const struct sieve *sieve, const struct size_class *classes, const struct block *block)
{
        size_t size = block->offsets[block->chunks];

        for (const struct size_class *class = classes; class < classes + SIZE_CLASSES; class ++)
                if (class->count)
                        sieve->kernel->search(class, block);
        if (block->goes_on && block->offsets[MIN(block->chunks, BLOCK_CHUNKS)] + (size_t)LOOKAHEAD >= size)
                block_mark(block, size - MIN(size, LOOKAHEAD), size);
}

void sift_block(const struct sieve *sieve, struct sifting *sifting)
{
        struct bytes rest = sifting->rest, text = { rest.data, MIN(rest.size, SEEN_SIZE) };
        struct suspects *suspects = &sifting->suspects;
        size_t taken = MIN(rest.size, BLOCK_SIZE);

        sifting->rest = (struct bytes){ rest.data + taken, rest.size - taken };
        suspects->chunks = 0;
        if (!sieve->shortest) {
                for (size_t chunk = 0; chunk < howmany(taken, CHUNK_SIZE); chunk++)
                        suspect(suspects, chunk, 0, CHUNK_SIZE);
                return;
        }
        if (rest.size < PADDED_SIZE) {
                sieve->kernel->pad(sifting->padded, text);
                text.data = sifting->padded;
        }

        sifting->cleaned.ahead = rest.data + MIN(rest.size, 2 * (size_t)BLOCK_SIZE);
        sifting->cleaned.goes_on = !sifting->last || rest.size > SEEN_SIZE;
        bool has_colour = sieve->kernel->clean(sifting, text);
        search(sieve, sieve->clean, &sifting->cleaned);
        if (sieve->list_keys.filter.words)
                sieve->kernel->search_hex(&sieve->list_keys, &sifting->cleaned);
        if (!sieve->has_raw || (sieve->raw_needs_colour && !has_colour))
                return;

        struct block raw;
        raw.data = text.data;
        raw.suspects = suspects;
        raw.goes_on = sifting->cleaned.goes_on;
        raw.chunks = sifting->cleaned.chunks;
        for (size_t chunk = 0; chunk < raw.chunks; chunk++)
                raw.offsets[chunk] = (uint16_t)(chunk * CHUNK_SIZE);
        raw.offsets[raw.chunks] = (uint16_t)text.size;
        search(sieve, sieve->raw, &raw);
}

bool sieve_suspects(const struct sieve *sieve, struct bytes text)
{
        struct sifting sifting;

        if (text.size < sieve->shortest || !text.size)
                return false;
        sifting_start(&sifting, text, true);
        do
                sift_block(sieve, &sifting);
        while (sifting.rest.size && !sifting.suspects.chunks);
        sifting_release(&sifting);
        return sifting.suspects.chunks;
}
