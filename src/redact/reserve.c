#include "redact/reserve.h"

#include <limits.h>
#include <sys/param.h>

enum {
        /* So few are written out together and sorted as patterns. */
        BATCH = 512,
        BUCKETS = UCHAR_MAX + 1,
        KEY_SIZE = 2,
        PREFETCH_DISTANCE = 8,
};

struct key {
        unsigned char bytes[KEY_SIZE];
};

struct pattern reserve_pattern(const struct reserve *reserve, size_t index)
{
        struct pattern pattern = { .part = reserve->items[index].part, .form = reserve->items[index].form };

        pattern_write_head(&pattern, reserve->parts);
        return pattern;
}

struct pattern reserve_next_pattern(const struct reserve *reserve, size_t index)
{
        if (index + 2 * (size_t)PREFETCH_DISTANCE < reserve->count) {
                __builtin_prefetch(
                        &reserve->parts[reserve->items[index + 2 * (size_t)PREFETCH_DISTANCE].part]);
                __builtin_prefetch(reserve->parts[reserve->items[index + PREFETCH_DISTANCE].part].data);
        }
        return reserve_pattern(reserve, index);
}

static void sort_batch(struct reserve reserve)
{
        struct pattern patterns[BATCH];

        for (size_t i = 0; i < reserve.count; i++)
                patterns[i] = reserve_next_pattern(&reserve, i);
        patterns_order(patterns, reserve.count);
        for (size_t i = 0; i < reserve.count; i++)
                reserve.items[i] = spare_of(&patterns[i]);
        explicit_bzero(patterns, reserve.count * sizeof *patterns);
}

/* Orders them by one byte of their keys, in place. `ends` gets the end of each value's bucket. */
static void distribute(struct reserve reserve, struct key *keys, size_t byte, uint32_t ends[BUCKETS])
{
        uint32_t next[BUCKETS], total = 0;

        for (size_t i = 0; i < reserve.count; i++)
                ends[keys[i].bytes[byte]]++;
        for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
                next[bucket] = total;
                ends[bucket] = total += ends[bucket];
        }
        for (size_t bucket = 0; bucket < BUCKETS; bucket++)
                while (next[bucket] < ends[bucket]) {
                        uint32_t from = next[bucket], to = next[keys[from].bytes[byte]]++;
                        struct spare spare = reserve.items[from];
                        struct key key = keys[from];

                        reserve.items[from] = reserve.items[to];
                        keys[from] = keys[to];
                        reserve.items[to] = spare;
                        keys[to] = key;
                }
}

/* A radix sort of spares whose heads agree in `depth` bytes. */
static void sort(struct reserve reserve, struct key *keys, size_t depth)
{
        uint32_t ends[BUCKETS] = { 0 }, start = 0;

        if (depth == HEAD_SIZE)
                return;
        if (reserve.count <= BATCH)
                return sort_batch(reserve);
        for (size_t i = 0; depth % KEY_SIZE == 0 && i < reserve.count; i++) {
                struct pattern pattern = reserve_next_pattern(&reserve, i);

                memcpy(keys[i].bytes, pattern.head + depth, KEY_SIZE);
        }
        distribute(reserve, keys, depth % KEY_SIZE, ends);
        for (size_t bucket = 0; bucket < BUCKETS; start = ends[bucket++])
                if (ends[bucket] - start > 1)
                        sort((struct reserve){ reserve.items + start, ends[bucket] - start, reserve.parts },
                             keys + start, depth + 1);
}

int reserve_sort(struct reserve reserve, cloche_error *error)
{
        scoped_buffer struct buffer keys = { 0 };

        if (!reserve.count)
                return 0;
        if (!buffer_reserve(&keys, reserve.count * sizeof(struct key)))
                return fail_memory(error);
        buffer_commit(&keys, reserve.count * sizeof(struct key));
        sort(reserve, (struct key *)keys.data, 0);
        return 0;
}

static int compare_head(const struct reserve *reserve, size_t index, struct bytes start)
{
        struct pattern pattern = reserve_pattern(reserve, index);

        return memcmp(pattern.head, start.data, start.size);
}

size_t reserve_count_below(const struct reserve *reserve, struct bytes start)
{
        size_t low = 0;

        for (size_t high = reserve->count; low < high;) {
                size_t middle = low + (high - low) / 2;

                if (compare_head(reserve, middle, start) < 0)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low;
}

struct reserve reserve_find(const struct reserve *reserve, struct bytes start, size_t most)
{
        size_t first = reserve_count_below(reserve, start), count = 0;

        most = MIN(most, reserve->count - first);
        /* Most ranges are short, so their end is sought in growing steps. */
        for (size_t step = 1; step;) {
                bool is_within =
                        count + step <= most && compare_head(reserve, first + count + step - 1, start) == 0;

                count += is_within ? step : 0;
                step = is_within ? 2 * step : step / 2;
        }
        return (struct reserve){ count ? reserve->items + first : NULL, count, reserve->parts };
}
