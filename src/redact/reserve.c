#include "redact/reserve.h"

#include <limits.h>
#include <sys/param.h>

enum {
        /* So few are written out together and sorted as patterns. */
        BATCH = 512,
        BUCKETS = UCHAR_MAX + 1,
        PREFETCH_DISTANCE = 8,
};

struct pattern reserve_pattern(const struct reserve *reserve, size_t index)
{
        struct pattern pattern = { .part = reserve->items[index].part, .form = reserve->items[index].form };
        char room[DEEPEST_HEAD + HEAD_SIZE + 1];

        pattern_write(&pattern, reserve->parts, room, reserve->skipped + HEAD_SIZE);
        if (reserve->skipped) {
                pattern.size = (uint16_t)(pattern.size - reserve->skipped);
                memset(pattern.head, 0, HEAD_SIZE);
                memcpy(pattern.head, room + reserve->skipped, pattern.size);
                explicit_bzero(room, reserve->skipped + HEAD_SIZE + 1);
        }
        return pattern;
}

static struct reserve stretch_of(struct reserve reserve, size_t first, size_t count)
{
        reserve.items = count ? reserve.items + first : NULL;
        reserve.count = count;
        return reserve;
}

/* For a caller that goes through them in order. */
static struct pattern reserve_next_pattern(const struct reserve *reserve, size_t index)
{
        if (index + 2 * (size_t)PREFETCH_DISTANCE < reserve->count) {
                __builtin_prefetch(
                        &reserve->parts[reserve->items[index + 2 * (size_t)PREFETCH_DISTANCE].part]);
                __builtin_prefetch(reserve->parts[reserve->items[index + PREFETCH_DISTANCE].part].data);
        }
        return reserve_pattern(reserve, index);
}

size_t reserve_expand(const struct reserve *spares, unsigned known, struct spare *forms)
{
        const struct pattern first = reserve_pattern(spares, 0);
        struct pattern patterns[MOST_FORMS];
        size_t count = 0;

        for (const struct spare *spare = spares->items; spare < spares->items + spares->count; spare++)
                for (size_t i = patterns_of_part(patterns, spares->parts, spare->part, spares->memo); i--;) {
                        if (!start_alike(&patterns[i], &first, known))
                                continue;
                        if (forms)
                                forms[count] = spare_of(&patterns[i]);
                        count++;
                }
        explicit_bzero(patterns, sizeof patterns);
        return count;
}

/* What the automaton and holding.c ask about a pattern, one bit each. */
static unsigned traits_of(const struct reserve *reserve, struct spare spare, unsigned depth, bool ends)
{
        const struct part *part = &reserve->parts[spare.part];
        const bool begins_token = spare.form == FORM_VISIBLE && part->beginning && part->beginning <= depth;
        const bool is_secret_itself = spare.form <= FORM_VISIBLE && part_is_secret_itself(part);

        return (unsigned)(ends | begins_token << 1 | is_secret_itself << 2 | (spare.form == FORM_END) << 3 |
                          (spare.form == FORM_FRAMED) << 4);
}

size_t reserve_sample(const struct reserve *reserve, unsigned depth, struct spare samples[MOST_SAMPLES])
{
        bool is_seen[MOST_SAMPLES] = { 0 }, ends = true;
        size_t count = 0;

        for (size_t i = 0; i < reserve->count; i++) {
                /* Those that end here come first. */
                ends = ends && reserve->skipped + reserve_pattern(reserve, i).size == depth;
                unsigned traits = traits_of(reserve, reserve->items[i], depth, ends);

                if (!is_seen[traits])
                        samples[count++] = reserve->items[i];
                is_seen[traits] = true;
        }
        return count;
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

/* Orders them by their keys, in place. `ends` gets the end of each value's bucket. */
static void distribute(struct reserve reserve, uint8_t *keys, uint32_t ends[BUCKETS])
{
        uint32_t next[BUCKETS], total = 0;

        for (size_t i = 0; i < reserve.count; i++)
                ends[keys[i]]++;
        for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
                next[bucket] = total;
                ends[bucket] = total += ends[bucket];
        }
        for (size_t bucket = 0; bucket < BUCKETS; bucket++)
                while (next[bucket] < ends[bucket]) {
                        uint32_t from = next[bucket], to = next[keys[from]]++;
                        struct spare spare = reserve.items[from];
                        uint8_t key = keys[from];

                        reserve.items[from] = reserve.items[to];
                        keys[from] = keys[to];
                        reserve.items[to] = spare;
                        keys[to] = key;
                }
}

/* Takes the byte at `depth` of each head as its key, and returns how many bytes of the heads are alike in
 * all. The size counts as one more byte, since a head is filled up with zeros. */
static size_t load_keys(struct reserve reserve, uint8_t *keys, size_t depth)
{
        const struct pattern first = reserve_pattern(&reserve, 0);
        size_t alike = HEAD_SIZE + 1;

        for (size_t i = 0; i < reserve.count; i++) {
                struct pattern pattern = reserve_next_pattern(&reserve, i);
                size_t same = depth;

                while (same < MIN(alike, HEAD_SIZE) && pattern.head[same] == first.head[same])
                        same++;
                alike = MIN(alike, same + (same == HEAD_SIZE && pattern.size == first.size));
                keys[i] = (uint8_t)(depth < HEAD_SIZE ? pattern.head[depth] : pattern.size);
        }
        return alike;
}

/* A radix sort of spares whose heads agree in `depth` bytes. */
static void sort(struct reserve reserve, uint8_t *keys, size_t depth)
{
        uint32_t ends[BUCKETS] = { 0 }, start = 0;

        if (depth > HEAD_SIZE)
                return;
        if (reserve.count <= BATCH)
                return sort_batch(reserve);
        size_t alike = load_keys(reserve, keys, depth);
        if (alike > depth)
                return sort(reserve, keys, alike);
        distribute(reserve, keys, ends);
        for (size_t bucket = 0; bucket < BUCKETS; start = ends[bucket++])
                if (ends[bucket] - start > 1)
                        sort(stretch_of(reserve, start, ends[bucket] - start), keys + start, depth + 1);
}

int reserve_sort(struct reserve reserve, cloche_error *error)
{
        scoped_buffer struct buffer keys = { 0 };

        if (!reserve.count)
                return 0;
        if (!buffer_reserve(&keys, reserve.count))
                return fail_memory(error);
        buffer_commit(&keys, reserve.count);
        sort(reserve, (uint8_t *)keys.data, 0);
        return 0;
}

static int compare_head(const struct reserve *reserve, size_t index, struct bytes start)
{
        struct pattern pattern = reserve_pattern(reserve, index);

        return memcmp(pattern.head, start.data, start.size) ?: -(pattern.size < start.size);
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

struct reserve reserve_find(const struct reserve *reserve, window latest, unsigned size, size_t most)
{
        char text[HEAD_SIZE];
        const struct bytes start = { text, size };

        for (unsigned i = size; i--; latest >>= CHAR_BIT)
                text[i] = (char)latest;
        /* Often all of them go on alike. */
        if (reserve->skipped && !compare_head(reserve, 0, start) &&
            !compare_head(reserve, reserve->count - 1, start))
                return stretch_of(*reserve, 0, MIN(most, reserve->count));
        size_t first = reserve_count_below(reserve, start), count = 0;

        most = MIN(most, reserve->count - first);
        /* Most ranges are short, so their end is sought in growing steps. */
        for (size_t step = 1; step;) {
                bool is_within =
                        count + step <= most && compare_head(reserve, first + count + step - 1, start) == 0;

                count += is_within ? step : 0;
                step = is_within ? 2 * step : step / 2;
        }
        return stretch_of(*reserve, first, count);
}
