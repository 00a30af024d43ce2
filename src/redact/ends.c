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

static int compare_backwards(const void *left, const void *right)
{
        const struct bytes *a = left, *b = right;
        size_t common = common_end(*a, *b);

        if (common == a->size || common == b->size)
                return (a->size > common) - (b->size > common);
        return a->data[a->size - common - 1] - b->data[b->size - common - 1];
}

void ends_build(struct ends *ends, struct parts *parts)
{
        const struct part *items = parts_items(parts);
        size_t count = 0;

        for (size_t i = 0; i < parts_count(parts); i++)
                count += items[i].end != 0;
        *ends = (struct ends){ .tokens = arena_allocate(&parts->arena, count * sizeof *ends->tokens) };
        for (size_t i = 0; ends->tokens && i < parts_count(parts); i++)
                if (items[i].end) {
                        ends->tokens[ends->count++] = part_bytes(&items[i]);
                        ends->longest = MAX(ends->longest, items[i].size);
                }
        if (ends->count)
                qsort(ends->tokens, ends->count, sizeof *ends->tokens, compare_backwards);
}

/* The best token is a neighbour of the place that `text` would have, and a binary search visits both. */
size_t ends_match(const struct ends *ends, struct bytes text)
{
        size_t best = 0;

        for (size_t low = 0, high = ends->count; low < high;) {
                size_t middle = low + (high - low) / 2;

                best = MAX(best, common_end(ends->tokens[middle], text));
                if (compare_backwards(&ends->tokens[middle], &text) < 0)
                        low = middle + 1;
                else
                        high = middle;
        }
        return best;
}
