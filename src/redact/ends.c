#include "redact/ends.h"

#include <sys/param.h>

static size_t common_end(struct bytes a, struct bytes b)
{
        size_t size = 0, most = MIN(a.size, b.size);

        while (size + 8 <= most && memcmp(a.data + a.size - size - 8, b.data + b.size - size - 8, 8) == 0)
                size += 8;
        while (size < most && a.data[a.size - size - 1] == b.data[b.size - size - 1])
                size++;
        return size;
}

static int compare_backwards(struct bytes a, struct bytes b)
{
        size_t common = common_end(a, b);

        if (common == a.size || common == b.size)
                return (a.size > common) - (b.size > common);
        return a.data[a.size - common - 1] - b.data[b.size - common - 1];
}

static int compare_tokens(const void *left, const void *right, void *context)
{
        const struct part *parts = context;

        return compare_backwards(part_bytes(&parts[*(const uint32_t *)left]),
                                 part_bytes(&parts[*(const uint32_t *)right]));
}

void ends_build(struct ends *ends, struct parts *parts)
{
        struct part *items = parts_items(parts);
        size_t count = 0;

        for (size_t i = 0; i < parts_count(parts); i++)
                count += items[i].end != 0;
        *ends = (struct ends){ .parts = items,
                               .tokens = arena_allocate(&parts->arena, count * sizeof *ends->tokens) };
        for (uint32_t i = 0; ends->tokens && i < parts_count(parts); i++)
                if (items[i].end) {
                        ends->tokens[ends->count++] = i;
                        ends->longest = MAX(ends->longest, items[i].size);
                }
        if (ends->tokens)
                qsort_r(ends->tokens, ends->count, sizeof *ends->tokens, compare_tokens, items);
}

/* The best token is a neighbour of the place that `text` would have, and a binary search visits both. */
size_t ends_match(const struct ends *ends, struct bytes text)
{
        size_t best = 0;

        for (size_t low = 0, high = ends->count; low < high;) {
                size_t middle = low + (high - low) / 2;
                struct bytes token = part_bytes(&ends->parts[ends->tokens[middle]]);

                best = MAX(best, common_end(token, text));
                if (compare_backwards(token, text) < 0)
                        low = middle + 1;
                else
                        high = middle;
        }
        return best;
}
