#include "redact/scanner.h"

#include "redact/echo.h"

enum {
        STEP = 16,
};

static size_t offset(const struct tracker *tracker)
{
        return tracker->position - tracker->write_start;
}

static size_t remaining(const struct tracker *tracker)
{
        return tracker->write.size - offset(tracker);
}

/* Goes on until all that starts before `end` has matched or failed. */
static void follow(struct tracker *tracker, size_t end)
{
        while (remaining(tracker) && tracker_earliest(tracker) < tracker->write_start + end) {
                tracker_feed(tracker,
                             MIN(offset(tracker) < end ? end - offset(tracker) : STEP, remaining(tracker)));
                echo_seek(tracker);
        }
}

static void pass_to(struct tracker *tracker, size_t start)
{
        size_t at = offset(tracker);

        while (start > at && may_lead_colour(tracker->write.data[start - 1]))
                start--;
        if (start > at)
                tracker_skip(tracker, (struct bytes){ tracker->write.data + at, start - at });
}

/* Returns false if an echo has moved the tracker, so that sifting must start anew. */
static bool scan_with_sieve(const struct sieve *sieve, struct tracker *tracker, bool last)
{
        struct bytes text = tracker->write;

        while (remaining(tracker) && tracker->colour != IN_TEXT)
                tracker_feed(tracker, 1);

        size_t start = offset(tracker);
        follow(tracker, start);
        scoped(sifting_release) struct sifting sifting;
        sifting_start(&sifting, (struct bytes){ text.data + start, text.size - start }, last);
        for (; start < text.size; start += BLOCK_SIZE) {
                if (echo_pass_over(tracker, last))
                        return false;
                sift_block(sieve, &sifting);
                for (uint64_t chunks = sifting.suspects.chunks; chunks; chunks &= chunks - 1) {
                        size_t index = (size_t)__builtin_ctzll(chunks), chunk = start + CHUNK_SIZE * index;
                        struct stretch within = sifting.suspects.within[index];

                        pass_to(tracker, chunk + within.start);
                        follow(tracker, chunk + within.end);
                }
        }
        return true;
}

int scan(const struct sieve *sieve, struct tracker *tracker, struct bytes text, bool last,
         cloche_error *error)
{
        tracker->write = text;
        tracker->write_start = tracker->position;
        echo_pass_over(tracker, last);
        for (bool is_done = false; !is_done;)
                if ((is_done = !last && remaining(tracker) <= CHUNK_SIZE))
                        tracker_feed(tracker, remaining(tracker));
                else
                        is_done = scan_with_sieve(sieve, tracker, last);
        if (last && !remaining(tracker))
                tracker_end_stream(tracker);
        if (!last)
                tracker_settle(tracker);
        return tracker_check(tracker, error);
}
