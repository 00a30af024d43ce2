/* The sieve's inner loops. Each kernel_*.c includes this after it has defined TARGET and these, which give
 * one bit for each of a chunk's 64 bytes:
 *
 *      uint64_t find_range(const char *chunk, char low, char high);
 *      uint64_t find_nibbles(const char *chunk, const struct size_class *class);
 *
 * It may also define compress(), and then HAS_COMPRESS. */
#pragma once

#include <sys/param.h>

#ifndef HAS_COMPRESS
/* Copies the bytes of a chunk but for those in `dropped`; writes up to two chunks. */
TARGET static inline void compress(char *output, const char *chunk, uint64_t dropped)
{
        memcpy(output, chunk, CHUNK_SIZE);
        for (uint64_t resumes = dropped << 1 & ~dropped; resumes; resumes &= resumes - 1) {
                int at = __builtin_ctzll(resumes);

                memcpy(output + __builtin_popcountll(~dropped << (CHUNK_SIZE - at)), chunk + at, CHUNK_SIZE);
        }
}
#endif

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

                __builtin_prefetch(chunk + BLOCK_SIZE);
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
        memset(sifting->clean + size, 0, CHUNK_SIZE + sizeof(uint64_t));
        block->data = sifting->clean;
        block->chunks = chunks;
        block->offsets[chunks] = (uint16_t)size;
        return has_colour;
}

TARGET static inline bool is_known_window(const struct size_class *class, const char *text)
{
        uint64_t hash = window_hash(class, text, 0), word = *filter_word(class, hash, 0);

        if (__builtin_expect(!(word >> (hash >> 32 & 63) & word >> (hash >> 38 & 63) & 1), 1))
                return false;
        hash = window_hash(class, text, 1);
        return !(filter_bits(hash, 1) & ~*filter_word(class, hash, 1));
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

TARGET static uint64_t search(const struct size_class *class, const struct block *block)
{
        size_t size = block->offsets[block->chunks];
        struct marks marks = { 0 };

        if (size < class->shortest)
                return 0;
        size_t end = size - class->window_size + 1;
        for (size_t at = 0; class->uses_nibbles && at < end; at += CHUNK_SIZE)
                for (uint64_t starts = find_nibbles(block->data + at, class); starts; starts &= starts - 1) {
                        size_t start = at + (size_t)__builtin_ctzll(starts);

                        if (start < end && is_known_window(class, block->data + start))
                                mark(&marks, block, start, start);
                }
        for (size_t at = class->stride - 1; !class->uses_nibbles && at < end; at += class->stride)
                if (is_known_window(class, block->data + at))
                        mark(&marks, block, at + 1 - class->stride, at);
        return marks.chunks;
}
