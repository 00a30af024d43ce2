/* The sieve's inner loops. Each kernel_*.c includes this after it has defined TARGET and these, which give
 * one bit for each of a chunk's 64 bytes:
 *
 *      uint64_t find_range(const char *chunk, char low, char high);
 *      uint64_t find_unbroken(const char *chunk);      all but line feeds and carriage returns
 *      uint64_t find_nibbles(const char *chunk, const struct size_class *class);
 *      uint64_t find_alphabet(const char *chunk, const uint8_t alphabet[16]);
 *      struct hex_bits find_hex(const char *chunk);
 *
 * It also defines compress(), pad(), list_bits(), map_hex(), which is find_hex() for HEX_STEP chunks, and
 * VECTOR_SIZE, the bytes in one of its registers. */
#pragma once

#include <limits.h>
#include <sys/param.h>

#include "redact/hex_list.h"
#include "redact/sieve.h"

TARGET static inline uint64_t find_byte(const char *chunk, char byte)
{
        return find_range(chunk, byte, byte);
}

/* Adding a bit at the start of a run of parameters carries it to the byte after them. */
TARGET static inline uint64_t find_colour(const char *chunk, struct carry *carry)
{
        uint64_t escapes = find_byte(chunk, ESCAPE), after_escape = escapes << 1 | carry->escape, sum;
        uint64_t brackets = after_escape & find_byte(chunk, '['),
                 parentheses = after_escape & find_byte(chunk, '(');
        uint64_t parameters = find_range(chunk, '0', ';');
        bool runs_on = __builtin_add_overflow(parameters, brackets << 1 | carry->parameters, &sum);
        uint64_t ends = (sum & ~parameters & (find_byte(chunk, 'm') | find_byte(chunk, 'K'))) |
                        ((parentheses << 1 | carry->parenthesis) & find_byte(chunk, 'B'));

        *carry = (struct carry){ escapes >> 63, brackets >> 63 | runs_on, parentheses >> 63 };
        return escapes | brackets | parentheses | (parameters & ~sum) | ends;
}

TARGET __attribute__((always_inline)) static inline size_t
clean_chunks(struct sifting *sifting, const char *text, size_t chunks, bool has_colour)
{
        const char *ahead = sifting->cleaned.ahead;
        struct carry carry = sifting->carry;
        size_t size = 0;

#pragma GCC unroll 2
        for (size_t i = 0; i < chunks; i++) {
                const char *chunk = text + i * CHUNK_SIZE;
                uint64_t kept = find_unbroken(chunk);

                __builtin_prefetch(ahead + i * CHUNK_SIZE / 2);
                if (has_colour && i == BLOCK_CHUNKS)
                        sifting->carry = carry;
                if (has_colour)
                        kept &= ~find_colour(chunk, &carry);
                sifting->cleaned.offsets[i] = (uint16_t)size;
                compress(sifting->clean + size, chunk, kept);
                size += (size_t)__builtin_popcountll(kept);
        }
        return size;
}

/* Colour is asked for once in a block, since which chunks have some cannot be predicted. */
TARGET static bool clean(struct sifting *sifting, struct bytes text)
{
        struct block *block = &sifting->cleaned;
        struct carry carry = sifting->carry;
        bool has_colour =
                carry.escape | carry.parameters | carry.parenthesis || memchr(text.data, ESCAPE, text.size);
        size_t chunks = howmany(text.size, CHUNK_SIZE);
        size_t size = has_colour ? clean_chunks(sifting, text.data, chunks, true)
                                 : clean_chunks(sifting, text.data, chunks, false);

        /* The zeros that fill the last chunk were kept. */
        size -= chunks * CHUNK_SIZE - text.size;
        memset(sifting->clean + block->offsets[chunks - 1] + CHUNK_SIZE, 0, CHUNK_SIZE + sizeof(uint64_t));
        block->data = sifting->clean;
        block->chunks = chunks;
        block->offsets[chunks] = (uint16_t)size;
        return has_colour;
}

TARGET static inline bool is_known_window(const struct size_class *class, const char *text)
{
        uint64_t hash = window_hash(class, text), word = *bloom_word(&class->windows, hash);

        return __builtin_expect(word >> (hash >> 32 & 63) & word >> (hash >> 38 & 63) & 1, 0);
}

TARGET static inline bool is_known_head(const struct size_class *class, const char *text)
{
        return bloom_has_head(&class->heads, head_hash(class, text));
}

/* A register's worth of a bitmap's words is worked on at once: the compiler would keep a wider type in
 * memory.
 */
typedef uint64_t lanes __attribute__((vector_size(VECTOR_SIZE), aligned(1), may_alias));

enum {
        LANES = sizeof(lanes) / sizeof(uint64_t),
};

/* Keeps the bits at which `size` in a row are set. Each half of a word is judged as the low half of a lane,
 * which has room for what follows it. */
TARGET static inline void keep_runs(uint64_t *bitmap, size_t words, size_t size)
{
        for (size_t word = 0; word < words; word += LANES) {
                lanes low = *(lanes *)(bitmap + word), high = *(lanes *)((char *)(bitmap + word) + 4);

#pragma GCC unroll 4
                for (size_t covered = 1; covered < size; covered *= 2) {
                        low &= low >> MIN(covered, size - covered);
                        high &= high >> MIN(covered, size - covered);
                }
                *(lanes *)(bitmap + word) = (low & UINT32_MAX) | high << 32;
        }
}

TARGET static inline void clear_tail(uint64_t *bitmap, size_t words)
{
        memset(bitmap + words, 0, (CHUNK_WORDS + 1) * sizeof *bitmap);
}

/* Tries the `stride` places up to the one that a known window stands at. */
TARGET __attribute__((noinline)) static void try_heads(const struct size_class *class,
                                                       const struct block *block, size_t at)
{
        for (size_t start = at + 1 - class->stride; start <= at; start++)
                if (is_known_head(class, block->data + start))
                        block_mark(block, start, start);
}

TARGET static inline void try_window(const struct size_class *class, const struct block *block, size_t at)
{
        if (is_known_window(class, block->data + at))
                try_heads(class, block, at);
}

/* The bytes of a bitmap that are not zero. Listed at once, they take one loop whose end cannot be predicted.
 */
struct eighths {
        size_t count;
        uint16_t indexes[BITMAP_WORDS * sizeof(uint64_t)];
};

TARGET static inline void list_eighths(struct eighths *eighths, const uint64_t *bitmap, size_t words)
{
        size_t count = 0;

        for (size_t at = 0; at < words * sizeof *bitmap; at += CHUNK_SIZE) {
                uint64_t found = ~find_byte((const char *)bitmap + at, 0);

                list_bits(eighths->indexes + count, found, (uint16_t)at);
                count += (size_t)__builtin_popcountll(found);
        }
        eighths->count = count;
}

TARGET static void search_few(const struct size_class *class, const struct block *block)
{
        size_t size = block->offsets[block->chunks], words = howmany(size, CHUNK_SIZE);
        uint64_t starts[BITMAP_WORDS], any = 0;

        /* In a loop of its own, which calls nothing, the tables stay in registers. */
        for (size_t word = 0; word < words; word++)
                any |= starts[word] = find_nibbles(block->data + word * CHUNK_SIZE, class);
        for (size_t word = 0; any && word < words; word++)
                for (uint64_t bits = starts[word]; bits; bits &= bits - 1) {
                        size_t start = word * CHUNK_SIZE + (size_t)__builtin_ctzll(bits);

                        if (start < size && is_known_head(class, block->data + start))
                                block_mark(block, start, start);
                }
}

TARGET __attribute__((always_inline)) static inline void search_runs(const struct size_class *class,
                                                                     const struct block *block,
                                                                     uint64_t *starts, size_t run,
                                                                     size_t stride)
{
        size_t words = howmany((size_t)block->offsets[block->chunks], CHUNK_SIZE);
        struct eighths eighths;

        keep_runs(starts, words, run);
        list_eighths(&eighths, starts, words);
        for (const uint16_t *index = eighths.indexes; index < eighths.indexes + eighths.count; index++)
                for (size_t at = stride - 1; at < CHAR_BIT; at += stride)
                        try_window(class, block, CHAR_BIT * (size_t)*index + at);
}

TARGET static void search(const struct size_class *class, const struct block *block)
{
        size_t size = block->offsets[block->chunks], words = howmany(size, CHUNK_SIZE);
        uint64_t starts[BITMAP_WORDS];

        if (size < class->shortest)
                return;
        if (class->uses_nibbles)
                return search_few(class, block);
        /* For a short string, the bitmap would cost more than it saves. */
        if (words == 1) {
                for (size_t at = class->stride - 1; at + class->shortest < size + class->stride;
                     at += class->stride)
                        try_window(class, block, at);
                return;
        }
#pragma GCC unroll 4
        for (size_t word = 0; word < words; word++)
                starts[word] = find_alphabet(block->data + word * CHUNK_SIZE, class->alphabet);
        starts[words - 1] &= UINT64_MAX >> (words * CHUNK_SIZE - size);
        clear_tail(starts, words);
        /* The usual class is worth code of its own, with fixed shifts and one window for eight places. */
        if (class->stride == 8)
                return search_runs(class, block, starts, LONGEST_RUN, 8);
        search_runs(class, block, starts, class->shortest, class->stride);
}

/* A joint is a separator with two digits on each side. A row that matters has twelve digits, so it has two
 * joints around a group of four, or one between longer groups, or three joints in a row with more behind
 * them. */
#define PAIRS(digits) ((digits) & (digits) >> 1)
#define JOINTS(digits, separators) (PAIRS(digits) & (separators) >> 2 & PAIRS(digits) >> 3)
#define WIDE_ROWS(pairs, joints) \
        (((joints) & (joints) >> 5) | ((pairs) & (joints) >> 2 & (pairs) >> 7 & (pairs) >> 9))
/* In a row of six or seven bytes, xxd -e pads the second group on the left, so that there is no joint. */
#define QUADS(pairs) ((pairs) & (pairs) >> 2)
#define PADDED_ROWS(quads, separators) \
        ((quads) & (quads) >> 4 & PAIRS(PAIRS(separators)) >> 8 & (quads) >> 13)
#define NARROW_ROWS(pairs, joints) \
        ((joints) & (joints) >> 3 & (joints) >> 6 & ((joints) >> 9 | (pairs) >> 11))
/* Two characters that od -c has spread out, and then a third or an offset. Blank cells may stand between.
 * Each cell is followed by the start of another, or by an offset. */
#define CELLS(separators) (PAIRS(separators) & (separators) >> 2 & ~(separators) >> 3)
#define LONE_CELLS(digits, separators) (CELLS(separators) & PAIRS((digits) | (separators)) >> 4)
#define SOON(places) ((places) >> 4 | (places) >> 8 | (places) >> 12)
#define SPREAD(cells, pairs) ((cells)&SOON((cells)&SOON((cells) | ((pairs) & (pairs) >> 2))))
#define FIND_NARROW_ROWS(digits, separators) NARROW_ROWS(PAIRS(digits), JOINTS(digits, separators))
#define FIND_WIDE_ROWS(digits, separators) \
        (WIDE_ROWS(PAIRS(digits), JOINTS(digits, separators)) | PADDED_ROWS(QUADS(PAIRS(digits)), separators))
#define FIND_CELLS(digits, separators) SPREAD(LONE_CELLS(digits, separators), PAIRS(digits))
/* Every block is asked this, so two cells are enough here. The end of a group's padding looks like a cell. */
#define MAY_HAVE_ROWS(digits, separators)                                                              \
        (FIND_NARROW_ROWS(digits, separators) | WIDE_ROWS(PAIRS(digits), JOINTS(digits, separators)) | \
         (CELLS(separators) & (SOON(CELLS(separators)) | QUADS(PAIRS(digits)) >> 3)))

/* The places after which exactly two digits stand, but not in the likes of int32. `any` is 0 or all ones. */
#define FIND_BYTES(digits, hints, any) \
        (~((digits) | (hints) | (digits) >> 3) & (PAIRS(digits) & ((hints) | (any))) >> 1)

TARGET static inline lanes lanes_at(const uint64_t *bitmap, size_t byte)
{
        return *(const lanes *)((const char *)bitmap + byte);
}

TARGET static inline bool has_bits(lanes bits)
{
        uint64_t any = 0;

        for (size_t lane = 0; lane < LANES; lane++)
                any |= bits[lane];
        return any;
}

/* Not zero if a byte in the low half of a lane may be followed by another of its list. Adding a bit after the
 * byte carries it to whatever ends the gap, or so far that this cannot be seen. */
TARGET static inline lanes find_neighbours(lanes digits, lanes hints, uint64_t any)
{
        lanes firsts = FIND_BYTES(digits, hints, any) << 1, gaps = ~(hints | firsts);

        return ((gaps + ((firsts & (uint64_t)UINT32_MAX << 1) << 2)) ^ gaps) & (firsts | UINT64_C(3) << 62);
}

/* What a block may have. Most have neither. */
struct hex_signs {
        bool has_rows, has_lists;
};

/* As in keep_runs, each half of a word is judged with the half that follows it. */
TARGET static inline struct hex_signs find_signs(const struct hex_bitmaps *maps, size_t words, uint64_t any)
{
        lanes rows = { 0 }, lists = { 0 };

        for (size_t at = 0; at < words * sizeof(uint64_t); at += sizeof(lanes))
#pragma GCC unroll 2
                for (size_t half = 0; half < sizeof(uint64_t); half += sizeof(uint32_t)) {
                        lanes digits = lanes_at(maps->digits, at + half);

                        rows |= MAY_HAVE_ROWS(digits, lanes_at(maps->separators, at + half));
                        lists |= find_neighbours(digits, lanes_at(maps->hints, at + half), any);
                }
        return (struct hex_signs){ has_bits(rows), has_bits(lists) };
}

TARGET static inline void mark_rows(const struct block *block, size_t place, uint32_t rows, size_t before,
                                    size_t after)
{
        if (rows)
                block_mark(block, MAX(place + (size_t)__builtin_ctz(rows), before) - before,
                           place + 31 - (size_t)__builtin_clz(rows) + after);
}

TARGET static void search_rows(const struct block *block, const struct hex_bitmaps *maps, size_t words)
{
        /* How far from what was found a row may start, with what leads to it. How wide groups are read
         * depends on the start of their line. Cells may have begun in the line before, and are followed until
         * they are certain.
         */
        const size_t narrow_reach = 8, other_reach = 32;

        for (size_t at = 0; at < words * sizeof(uint64_t); at += sizeof(lanes))
                for (size_t half = at; half < at + sizeof(uint64_t); half += sizeof(uint32_t)) {
                        const lanes digits = lanes_at(maps->digits, half),
                                    separators = lanes_at(maps->separators, half);
                        const lanes narrow = FIND_NARROW_ROWS(digits, separators),
                                    wide = FIND_WIDE_ROWS(digits, separators),
                                    cells = FIND_CELLS(digits, separators);

                        if (!has_bits(narrow | wide | cells))
                                continue;
                        for (size_t lane = 0; lane < LANES; lane++) {
                                const size_t place = CHAR_BIT * (half + lane * sizeof(uint64_t));

                                mark_rows(block, place, (uint32_t)narrow[lane], narrow_reach, 0);
                                mark_rows(block, place, (uint32_t)wide[lane], other_reach, 0);
                                mark_rows(block, place, (uint32_t)cells[lane], other_reach, other_reach);
                        }
                }
}

enum {
        /* From one byte of a list to the next, past a carriage return's. */
        LIST_STEP = 2 * (WIDEST_LIST_GAP + 2),
};

/* The latest bytes of what may be a list, and where they stand. */
struct listed {
        uint32_t key;
        size_t count, places[LIST_KEY_SIZE];
};

static inline void mark_list(const struct listed *listed, const struct block *block)
{
        size_t first = listed->places[listed->count < LIST_KEY_SIZE ? 0 : listed->count % LIST_KEY_SIZE];

        block_mark(block, first - MIN(first, LIST_STEP), listed->places[(listed->count - 1) % LIST_KEY_SIZE]);
}

static inline void take_listed(struct listed *listed, const struct list_keys *keys, const struct block *block,
                               size_t at)
{
        unsigned value = (unsigned)hex_value(block->data[at]) << 4 | hex_value(block->data[at + 1]);

        if (value == '\r')
                return;
        if (listed->count && at - listed->places[(listed->count - 1) % LIST_KEY_SIZE] > LIST_STEP)
                listed->count = 0;
        listed->key = listed->key << CHAR_BIT | value;
        listed->places[listed->count++ % LIST_KEY_SIZE] = at;
        if (listed->count >= LIST_KEY_SIZE && bloom_has_head(&keys->filter, list_key_hash(listed->key)))
                mark_list(listed, block);
}

/* Source code has many lists, so they are decoded here, whatever stands between their bytes. */
TARGET static void search_lists(const struct list_keys *keys, const struct block *block,
                                const struct hex_bitmaps *maps, size_t words)
{
        struct listed listed = { 0 };
        uint64_t any = -(uint64_t)keys->has_unprintable, starts[BITMAP_WORDS];
        struct eighths eighths;

        for (size_t word = 0; word < words; word += LANES) {
                size_t low = word * sizeof(uint64_t), high = low + sizeof(uint32_t);

                *(lanes *)(starts + word) =
                        (FIND_BYTES(lanes_at(maps->digits, low), lanes_at(maps->hints, low), any) &
                         UINT32_MAX) |
                        FIND_BYTES(lanes_at(maps->digits, high), lanes_at(maps->hints, high), any) << 32;
        }
        clear_tail(starts, words);
        list_eighths(&eighths, starts, words);
        for (const uint16_t *index = eighths.indexes; index < eighths.indexes + eighths.count; index++)
                for (unsigned bits = ((const uint8_t *)starts)[*index]; bits; bits &= bits - 1)
                        take_listed(&listed, keys, block,
                                    CHAR_BIT * (size_t)*index + (size_t)__builtin_ctz(bits) + 1);
        if (listed.count && block->goes_on &&
            listed.places[(listed.count - 1) % LIST_KEY_SIZE] + LIST_STEP >= block->offsets[block->chunks])
                mark_list(&listed, block);
}

TARGET __attribute__((noinline)) static void search_bitmaps(const struct list_keys *keys,
                                                            const struct block *block)
{
        size_t size = block->offsets[block->chunks], words = howmany(size, CHUNK_SIZE);
        const char *data = block->data, *ahead = block->ahead + BLOCK_SIZE / 2;
        alignas(CHUNK_SIZE) struct hex_bitmaps maps;

        for (size_t word = 0; word < words; word += HEX_STEP) {
                map_hex(&maps, word, data + word * CHUNK_SIZE);
                for (size_t chunk = 0; chunk < HEX_STEP; chunk += 2)
                        __builtin_prefetch(ahead + (word + chunk) * CHUNK_SIZE / 2);
        }
        clear_tail(maps.digits, words);
        clear_tail(maps.separators, words);
        clear_tail(maps.hints, words);

        struct hex_signs signs = find_signs(&maps, words, -(uint64_t)keys->has_unprintable);
        /* A lone byte near the end may get its neighbour later. */
        bool is_end_near = block->goes_on &&
                           block->offsets[MIN(block->chunks, BLOCK_CHUNKS)] + 2 * (size_t)LIST_STEP >= size;

        if (signs.has_rows)
                search_rows(block, &maps, words);
        if (signs.has_lists || is_end_near)
                search_lists(keys, block, &maps, words);
}

TARGET static void search_hex(const struct list_keys *keys, const struct block *block)
{
        /* For a short string, the bitmaps would cost more than they save. */
        if (block->chunks == 1 && !block->goes_on) {
                struct hex_bits bits = find_hex(block->data);
                uint64_t bytes = FIND_BYTES(bits.digits, bits.hints, -(uint64_t)keys->has_unprintable);

                if (!MAY_HAVE_ROWS(bits.digits, bits.separators) &&
                    __builtin_popcountll(bytes) < LIST_KEY_SIZE)
                        return;
        }
        search_bitmaps(keys, block);
}
