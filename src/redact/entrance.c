#include "redact/entrance.h"

#include <endian.h>
#include <limits.h>
#include <sys/param.h>

enum {
        SMALLEST_LARGE_COUNT = 4096,
        /* The filter also knows starts of this size, which spares most searches for a longer one. */
        STEM_SIZE = 3,
        KEYS_PER_WORD = 6,
};

static inline window start_of(const struct pattern *pattern, unsigned size)
{
        uint64_t halves[2];

        memcpy(halves, pattern->head, sizeof halves);
        return ((window)be64toh(halves[0]) << 64 | be64toh(halves[1])) >> CHAR_BIT * (HEAD_SIZE - size);
}

static window mask_of(unsigned size)
{
        return ~(window)0 >> CHAR_BIT * (HEAD_SIZE - size);
}

static void add_to_filter(struct entrance *entrance, window start, struct pending_bits *pending)
{
        uint64_t hash = entrance_hash(entrance, start);

        set_later(pending, bloom_word(&entrance->filter, hash), head_bits(hash));
}

void entrance_measure(struct entrance *entrance, const struct pattern *pattern)
{
        entrance->size = MIN(entrance->size ? entrance->size : HEAD_SIZE, pattern_shortest_match(pattern));
        entrance->key_count++;
}

void entrance_make_filter(struct entrance *entrance, struct arena *arena, size_t room)
{
        size_t count = entrance->key_count;

        if (!count)
                return;
        entrance->is_large = count >= SMALLEST_LARGE_COUNT;
        entrance->mask = mask_of(entrance->size);
        /* The size of a filter is rounded up, by less than a factor of two. */
        entrance->filter =
                make_bloom(arena, MIN(count, room / 2 / sizeof(uint64_t) * KEYS_PER_WORD), KEYS_PER_WORD);
}

void entrance_add(struct entrance *entrance, const struct pattern *pattern, struct pending_bits *pending)
{
        const unsigned char first = (unsigned char)*pattern->head;

        entrance->first_bytes[first / 64] |= UINT64_C(1) << first % 64;
        add_to_filter(entrance, start_of(pattern, entrance->size), pending);
        add_to_filter(entrance, start_of(pattern, STEM_SIZE), pending);
}

void entrance_prefetch(const struct entrance *entrance, window latest, struct bytes text, bool skips_breaks)
{
        for (size_t at = 0; at < text.size; at++) {
                if (text.data[at] == '\r' || (skips_breaks && text.data[at] == '\n'))
                        continue;
                latest = latest << CHAR_BIT | (unsigned char)text.data[at];
                __builtin_prefetch(bloom_word(&entrance->filter, entrance_hash(entrance, latest)));
        }
}

/* The first of `count` patterns whose `size` first bytes do not sort before `start`. */
static struct pattern *skip_below(struct pattern *first, size_t count, window start, unsigned size)
{
        while (count) {
                size_t half = count / 2;

                __builtin_prefetch(first + half / 2);
                __builtin_prefetch(first + half + half / 2);
                first += (start_of(first + half, size) < start) * (count - half);
                count = half;
        }
        return first;
}

bool entrance_may_start(const struct entrance *entrance, window latest, unsigned size)
{
        const window start = latest & mask_of(size);
        const int first = (int)(start >> CHAR_BIT * (size - 1));

        return size < STEM_SIZE ? entrance_has_first_byte(entrance, first, first)
                                : entrance_may_open(entrance, start >> CHAR_BIT * (size - STEM_SIZE));
}

struct patterns entrance_find(const struct entrance *entrance, window latest, unsigned size)
{
        struct patterns all = entrance->patterns;
        window start = latest & mask_of(size);
        struct pattern *first = skip_below(all.items, all.count, start, size);
        size_t rest = all.count - (size_t)(first - all.items), count = 0;

        /* Most ranges are short, so their end is sought in growing steps. */
        for (size_t step = 1; step;) {
                bool is_within = count + step <= rest && start_of(first + count + step - 1, size) == start;

                count += is_within ? step : 0;
                step = is_within ? 2 * step : step / 2;
        }
        return (struct patterns){ first, count, all.parts };
}

bool entrance_has_first_byte(const struct entrance *entrance, int low, int high)
{
        for (int byte = low; byte <= high; byte++)
                if (entrance->first_bytes[byte / 64] >> byte % 64 & 1)
                        return true;
        return false;
}
