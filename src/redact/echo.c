#include "redact/echo.h"

enum {
        /* An automaton this deep in a piece is worth a comparison. */
        PROMISING_DEPTH = LONGEST_PART / 4,
        /* Further than this from both ends, every byte lies in a whole piece. */
        EDGE = 2 * LONGEST_PART,
        /* How much of the far end the tracker sees. Any other match that crosses the edge fits into it. */
        MARGIN = EDGE + LONGEST_PATTERN,
        STRIDE = 64,
};

/* A wrong guess costs only a short comparison. */
static struct echo guess(const struct tracker *tracker)
{
        for (enum view view = VIEW_RAW; view <= VIEW_VISIBLE; view++) {
                const struct state *state = tracker->automata[view].state;

                if (state->depth < PROMISING_DEPTH)
                        continue;
                uintptr_t next =
                        (uintptr_t)parts_items(tracker->parts)[state->patterns->part].data + state->depth;
                list_each (secret, &tracker->parts->long_secrets) {
                        size_t offset = next - (uintptr_t)secret->data;

                        if (offset < secret->size)
                                return (struct echo){ .text = { secret->data + offset,
                                                                secret->size - offset },
                                                      .start = tracker->position,
                                                      .end = tracker->position };
                }
        }
        return (struct echo){ 0 };
}

static void compare(struct echo *echo, const struct tracker *tracker)
{
        size_t done = echo->end - echo->start, offset = echo->end - tracker->write_start, size = 0;
        size_t most = MIN(echo->text.size - done, tracker->write.size - offset);
        const char *expected = echo->text.data + done, *found = tracker->write.data + offset;

        while (size + STRIDE <= most && memcmp(expected + size, found + size, STRIDE) == 0)
                size += STRIDE;
        while (size < most && expected[size] == found[size])
                size++;
        echo->end += size;
        echo->has_ended = offset + size < tracker->write.size;
}

/* What earlier writes brought is gone, but the secret has the same bytes. */
static void resume(struct tracker *tracker)
{
        struct echo echo = tracker->echo;
        struct bytes write = tracker->write;
        uint64_t write_start = tracker->write_start, start = echo.end - MARGIN;

        tracker->echo = (struct echo){ 0 };
        tracker_restart(tracker, start);
        if (start >= write_start)
                return;
        tracker->write = (struct bytes){ echo.text.data + (start - echo.start), write_start - start };
        tracker->write_start = start;
        tracker_feed(tracker, tracker->write.size);
        tracker->write = write;
        tracker->write_start = write_start;
}

bool echo_pass_over(struct tracker *tracker, bool last)
{
        struct echo *echo = &tracker->echo;

        if (!tracker->parts->long_secrets.count)
                return false;
        if (!echo->text.size || (echo->has_ended && tracker->position >= echo->end))
                *echo = guess(tracker);
        if (!echo->text.size)
                return false;
        if (!echo->has_ended)
                compare(echo, tracker);

        bool goes_on = !echo->has_ended && !last;
        bool is_past_start =
                echo->end >= echo->start + MARGIN && tracker_earliest(tracker) >= echo->start + EDGE;
        if (!echo->is_ahead && !(is_past_start && (goes_on || tracker->position + MARGIN < echo->end)))
                return false;
        runs_add(&tracker->runs, (struct run){ echo->start + EDGE, echo_hidden_end(echo) });
        echo->is_ahead = true;
        if (goes_on)
                tracker_restart(tracker, echo->end);
        else
                resume(tracker);
        return true;
}

void echo_catch_up(struct tracker *tracker)
{
        tracker->write_start = tracker->position;
        resume(tracker);
        tracker_settle(tracker);
}

uint64_t echo_hidden_end(const struct echo *echo)
{
        return echo->end - EDGE;
}
