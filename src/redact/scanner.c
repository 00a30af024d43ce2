#include "redact/scanner.h"

enum {
        STEP = 16,
};

/* `text` starts at `base` in the stream, and the tracker stands in it. */
struct cursor {
        struct tracker *tracker;
        struct bytes text;
        uint64_t base;
};

static size_t offset(const struct cursor *cursor)
{
        return cursor->tracker->position - cursor->base;
}

static void feed(const struct cursor *cursor, size_t size)
{
        size_t at = offset(cursor);

        tracker_feed(cursor->tracker,
                     (struct bytes){ cursor->text.data + at, MIN(size, cursor->text.size - at) });
}

/* Goes on until all that starts before `end` has matched or failed. */
static void follow(const struct cursor *cursor, size_t end)
{
        while (offset(cursor) < cursor->text.size && tracker_earliest(cursor->tracker) < cursor->base + end)
                feed(cursor, offset(cursor) < end ? end - offset(cursor) : STEP);
}

static void skip_to(const struct cursor *cursor, size_t start)
{
        size_t at = offset(cursor);

        while (start > at && may_lead_colour(cursor->text.data[start - 1]))
                start--;
        if (start > at)
                tracker_skip(cursor->tracker, (struct bytes){ cursor->text.data + at, start - at });
}

int scan(const struct sieve *sieve, struct tracker *tracker, struct bytes text, bool last,
         cloche_error *error)
{
        const struct cursor cursor = { tracker, text, tracker->position };
        struct sifting sifting;

        if (!last && text.size <= CHUNK_SIZE) {
                feed(&cursor, text.size);
                return tracker_check(tracker, error);
        }
        while (offset(&cursor) < text.size && tracker->colour != IN_TEXT)
                feed(&cursor, 1);

        size_t start = offset(&cursor);
        follow(&cursor, start);
        sifting_start(&sifting, (struct bytes){ text.data + start, text.size - start }, last);
        for (; start < text.size; start += BLOCK_SIZE)
                for (uint64_t chunks = sift_block(sieve, &sifting); chunks; chunks &= chunks - 1) {
                        size_t chunk = start + CHUNK_SIZE * (size_t)__builtin_ctzll(chunks);

                        skip_to(&cursor, chunk);
                        follow(&cursor, chunk + CHUNK_SIZE);
                }
        sifting_release(&sifting);
        return tracker_check(tracker, error);
}
