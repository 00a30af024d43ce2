/* The sieve's inner loops. Each kernel_*.c includes this after it has defined TARGET and these, which give
 * one bit for each of a chunk's 64 bytes:
 *
 *      uint64_t find_range(const char *chunk, char low, char high);
 *      uint64_t find_nibbles(const char *chunk, const struct size_class *class);
 *      uint64_t find_alphabet(const char *chunk, const uint8_t alphabet[16]);
 *      struct hex_bits find_hex(const char *chunk);
 *
 * It also defines compress(), pad() and VECTOR_SIZE, the bytes in one of its registers. */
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
TARGET static inline uint64_t find_colour(const char *chunk, uint64_t escapes, struct carry *carry)
{
        uint64_t after_escape = escapes << 1 | carry->escape, sum;
        uint64_t brackets = after_escape & find_byte(chunk, '['),
                 parentheses = after_escape & find_byte(chunk, '(');
        uint64_t parameters = find_range(chunk, '0', ';');
        bool runs_on = __builtin_add_overflow(parameters, brackets << 1 | carry->parameters, &sum);
        uint64_t ends = (sum & ~parameters & (find_byte(chunk, 'm') | find_byte(chunk, 'K'))) |
                        ((parentheses << 1 | carry->parenthesis) & find_byte(chunk, 'B'));

        *carry = (struct carry){ escapes >> 63, brackets >> 63 | runs_on, parentheses >> 63 };
        return escapes | brackets | parentheses | (parameters & ~sum) | ends;
}

TARGET static bool clean(struct sifting *sifting, struct bytes text)
{
        struct block *block = &sifting->cleaned;
        struct carry carry = sifting->carry;
        size_t chunks = howmany(text.size, CHUNK_SIZE), size = 0;
        bool has_colour = false;

        for (size_t i = 0; i < chunks; i++) {
                const char *chunk = text.data + i * CHUNK_SIZE;
                uint64_t escapes = find_byte(chunk, ESCAPE),
                         dropped = find_byte(chunk, '\n') | find_byte(chunk, '\r');

                __builtin_prefetch(block->ahead + i * CHUNK_SIZE / 2);
                if (i == BLOCK_CHUNKS)
                        sifting->carry = carry;
                if (escapes | carry.escape | carry.parameters | carry.parenthesis) {
                        dropped |= find_colour(chunk, escapes, &carry);
                        has_colour = true;
                }
                block->offsets[i] = (uint16_t)size;
                compress(sifting->clean + size, chunk, dropped);
                size += (size_t)__builtin_popcountll(~dropped);
        }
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

struct marks {
        uint64_t chunks;
        size_t next;
};

/* A match may start from `first` to `last`, or at a line break before that. Each call lies further on. */
static inline void mark(struct marks *marks, const struct block *block, size_t first, size_t last)
{
        for (; marks->next < MIN(block->chunks, BLOCK_CHUNKS) && block->offsets[marks->next] <= last;
             marks->next++)
                if (block->offsets[marks->next + 1] >= first)
                        marks->chunks |= UINT64_C(1) << marks->next;
}

/* A bitmap has one bit for each byte of a block. A register's worth of its words is worked on at once: the
 * compiler would keep a wider type in memory. */
typedef uint64_t lanes __attribute__((vector_size(VECTOR_SIZE), aligned(1), may_alias));

enum {
        LANES = sizeof(lanes) / sizeof(uint64_t),
        CHUNK_WORDS = CHUNK_SIZE / sizeof(uint64_t),
        BITMAP_WORDS = roundup(SEEN_CHUNKS, CHUNK_WORDS) + CHUNK_WORDS,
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
TARGET __attribute__((noinline)) static void
try_heads(const struct size_class *class, const struct block *block, size_t at, struct marks *marks)
{
        for (size_t start = at + 1 - class->stride; start <= at; start++)
                if (is_known_head(class, block->data + start))
                        mark(marks, block, start, start);
}

TARGET static inline void try_window(const struct size_class *class, const struct block *block, size_t at,
                                     struct marks *marks)
{
        if (is_known_window(class, block->data + at))
                try_heads(class, block, at, marks);
}

TARGET static uint64_t search_few(const struct size_class *class, const struct block *block)
{
        struct marks marks = { 0 };

        for (size_t at = 0; at < block->offsets[block->chunks]; at += CHUNK_SIZE)
                for (uint64_t starts = find_nibbles(block->data + at, class); starts; starts &= starts - 1) {
                        size_t start = at + (size_t)__builtin_ctzll(starts);

                        if (start < block->offsets[block->chunks] &&
                            is_known_head(class, block->data + start))
                                mark(&marks, block, start, start);
                }
        return marks.chunks;
}

TARGET __attribute__((always_inline)) static inline uint64_t search_runs(const struct size_class *class,
                                                                         const struct block *block,
                                                                         uint64_t *starts, size_t run,
                                                                         size_t stride)
{
        size_t words = howmany((size_t)block->offsets[block->chunks], CHUNK_SIZE);
        struct marks marks = { 0 };

        keep_runs(starts, words, run);
        /* Read as text, the bitmap has a byte for eight places. */
        for (size_t word = 0; word < words; word += CHUNK_WORDS)
                for (uint64_t found = ~find_byte((const char *)(starts + word), 0); found;
                     found &= found - 1) {
                        size_t first = word * CHUNK_SIZE + 8 * (size_t)__builtin_ctzll(found);

                        for (size_t at = stride - 1; at < 8; at += stride)
                                try_window(class, block, first + at, &marks);
                }
        return marks.chunks;
}

TARGET static uint64_t search(const struct size_class *class, const struct block *block)
{
        size_t size = block->offsets[block->chunks], words = howmany(size, CHUNK_SIZE);
        uint64_t starts[BITMAP_WORDS];
        struct marks marks = { 0 };

        if (size < class->shortest)
                return 0;
        if (class->uses_nibbles)
                return search_few(class, block);
        /* For a short string, the bitmap would cost more than it saves. */
        if (words == 1) {
                for (size_t at = class->stride - 1; at + class->shortest < size + class->stride;
                     at += class->stride)
                        try_window(class, block, at, &marks);
                return marks.chunks;
        }
        for (size_t word = 0; word < words; word++)
                starts[word] = find_alphabet(block->data + word * CHUNK_SIZE, class->alphabet);
        starts[words - 1] &= UINT64_MAX >> (words * CHUNK_SIZE - size);
        clear_tail(starts, words);
        /* The usual class is worth code of its own, with fixed shifts and one window for eight places. */
        if (class->stride == 8)
                return search_runs(class, block, starts, LONGEST_RUN, 8);
        return search_runs(class, block, starts, class->shortest, class->stride);
}

/* A joint is a separator with two digits on each side. A row that matters has twelve digits, so it has two
 * joints around a group of four or six, or three joints in a row with more behind them. */
#define PAIRS(digits) ((digits) & (digits) >> 1)
#define JOINTS(digits, separators) (PAIRS(digits) & (separators) >> 2 & PAIRS(digits) >> 3)
#define ROWS(pairs, joints)                                           \
        ((joints) & ((joints) >> 5 | ((joints) >> 7 & (pairs) >> 5) | \
                     ((joints) >> 3 & (joints) >> 6 & ((joints) >> 9 | (pairs) >> 11))))
/* Of the first six characters that od -c spreads out, three share a row. */
#define CELLS(separators) (PAIRS(separators) & (separators) >> 2 & ~(separators) >> 3)
#define SPREAD(cells) ((cells) & (cells) >> 4 & (cells) >> 8)
#define FIND_ROWS(digits, separators) \
        (ROWS(PAIRS(digits), JOINTS(digits, separators)) | SPREAD(CELLS(separators)))

/* As in keep_runs, each half of a word is judged with the half that follows it. */
TARGET static inline bool has_rows(const uint64_t *digits, const uint64_t *separators, size_t words)
{
        lanes rows = { 0 };
        uint64_t any = 0;

        for (size_t at = 0; at < words * sizeof *digits; at += sizeof(lanes)) {
                const char *digit = (const char *)digits + at, *separator = (const char *)separators + at;

                rows |= FIND_ROWS(*(const lanes *)digit, *(const lanes *)separator) |
                        FIND_ROWS(*(const lanes *)(digit + 4), *(const lanes *)(separator + 4));
        }
        for (size_t lane = 0; lane < LANES; lane++)
                any |= rows[lane];
        return any;
}

TARGET static inline uint64_t search_rows(const struct block *block, const uint64_t *digits,
                                          const uint64_t *separators, size_t words)
{
        /* How far before the joints that were found a row, and what leads to it, may start. */
        const size_t reach = 32;
        struct marks marks = { 0 };

        if (!has_rows(digits, separators, words))
                return 0;
        for (size_t at = 0; at < words * sizeof *digits; at += 4) {
                uint64_t digit = word_at((const char *)digits + at),
                         separator = word_at((const char *)separators + at);

                for (uint32_t rows = (uint32_t)FIND_ROWS(digit, separator); rows; rows &= rows - 1) {
                        size_t joint = 8 * at + (size_t)__builtin_ctz(rows);

                        mark(&marks, block, joint - MIN(joint, reach), joint);
                }
        }
        return marks.chunks;
}

/* The places after which exactly two digits stand, but not in the likes of int32. `any` is 0 or all ones. */
#define FIND_BYTES(digits, hints, any) \
        (~((digits) | (hints) | (digits) >> 3) & (PAIRS(digits) & ((hints) | (any))) >> 1)

enum {
        /* From one byte of a list to the next, past a carriage return's. */
        LIST_STEP = 2 * (WIDEST_LIST_GAP + 2),
};

/* The latest bytes of what may be a list, and where they stand. */
struct listed {
        uint32_t key;
        size_t count, places[LIST_KEY_SIZE];
        struct marks marks;
};

static inline void mark_list(struct listed *listed, const struct block *block)
{
        size_t first = listed->places[listed->count < LIST_KEY_SIZE ? 0 : listed->count % LIST_KEY_SIZE];

        mark(&listed->marks, block, first - MIN(first, LIST_STEP),
             listed->places[(listed->count - 1) % LIST_KEY_SIZE]);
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
TARGET static inline uint64_t search_lists(const struct list_keys *keys, const struct block *block,
                                           const uint64_t *digits, const uint64_t *hints, size_t words)
{
        struct listed listed = { 0 };
        uint64_t any = -(uint64_t)keys->has_unprintable, starts[BITMAP_WORDS];

        for (size_t word = 0; word < words; word += LANES) {
                const char *digit = (const char *)(digits + word), *hint = (const char *)(hints + word);

                *(lanes *)(starts + word) =
                        (FIND_BYTES(*(const lanes *)digit, *(const lanes *)hint, any) & UINT32_MAX) |
                        FIND_BYTES(*(const lanes *)(digit + 4), *(const lanes *)(hint + 4), any) << 32;
        }
        clear_tail(starts, words);
        for (size_t word = 0; word < words; word += CHUNK_WORDS) {
                const uint8_t *eighths = (const uint8_t *)(starts + word);

                for (uint64_t found = ~find_byte((const char *)eighths, 0); found; found &= found - 1) {
                        size_t eighth = (size_t)__builtin_ctzll(found);

                        for (unsigned bits = eighths[eighth]; bits; bits &= bits - 1)
                                take_listed(&listed, keys, block,
                                            word * CHUNK_SIZE + 8 * eighth + (size_t)__builtin_ctz(bits) + 1);
                }
        }
        if (listed.count && block->goes_on &&
            listed.places[(listed.count - 1) % LIST_KEY_SIZE] + LIST_STEP >= block->offsets[block->chunks])
                mark_list(&listed, block);
        return listed.marks.chunks;
}

TARGET __attribute__((noinline)) static uint64_t search_bitmaps(const struct list_keys *keys,
                                                                const struct block *block)
{
        size_t words = howmany(block->offsets[block->chunks], CHUNK_SIZE);
        uint64_t digits[BITMAP_WORDS], separators[BITMAP_WORDS], hints[BITMAP_WORDS];
        const char *data = block->data, *ahead = block->ahead + BLOCK_SIZE / 2;

        for (size_t word = 0; word < words; word++) {
                struct hex_bits bits = find_hex(data + word * CHUNK_SIZE);

                digits[word] = bits.digits;
                separators[word] = bits.separators;
                hints[word] = bits.hints;
                __builtin_prefetch(ahead + word * CHUNK_SIZE / 2);
        }
        clear_tail(digits, words);
        clear_tail(separators, words);
        clear_tail(hints, words);
        return search_rows(block, digits, separators, words) |
               search_lists(keys, block, digits, hints, words);
}

TARGET static uint64_t search_hex(const struct list_keys *keys, const struct block *block)
{
        /* For a short string, the bitmaps would cost more than they save. */
        if (block->chunks == 1 && !block->goes_on) {
                struct hex_bits bits = find_hex(block->data);
                uint64_t bytes = FIND_BYTES(bits.digits, bits.hints, -(uint64_t)keys->has_unprintable);

                return FIND_ROWS(bits.digits, bits.separators) || __builtin_popcountll(bytes) >= LIST_KEY_SIZE
                               ? search_bitmaps(keys, block)
                               : 0;
        }
        return search_bitmaps(keys, block);
}
