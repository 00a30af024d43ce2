#include "redact/echo.h"

enum {
        /* An automaton this deep in a piece is worth a comparison. */
        PROMISING_DEPTH = LONGEST_PART / 4,
        /* Further than this from both ends, every byte lies in a whole piece, also in rows of hex. */
        EDGE = 3 * LONGEST_PART,
        SHORTEST_ROW = 32,
        /* How much of the far end the tracker sees. Any other match that crosses the edge fits into it. */
        MARGIN = EDGE + LONGEST_PATTERN,
        STRIDE = 64,
        HEX_BITS = 4,
        BASE64_BITS = 6,
};

static unsigned bits_per_digit(const struct form *form)
{
        return !form ? CHAR_BIT : form->encode == encode_hex ? HEX_BITS : BASE64_BITS;
}

/* A wrong guess costs only a short comparison. */
static struct echo guess(const struct tracker *tracker)
{
        for (enum view view = VIEW_RAW; view <= VIEW_UNWRAPPED; view++) {
                const struct state *state = tracker->automata[view].state;

                if (state->depth < PROMISING_DEPTH || !state->count)
                        continue;
                const struct form *form = view == VIEW_UNWRAPPED ? form_at(state->patterns->form) : NULL;
                size_t bits =
                        (form ? first_encoded_bit(form) : 0) + (size_t)state->depth * bits_per_digit(form);
                uintptr_t piece = (uintptr_t)parts_items(tracker->parts)[state->patterns->part].data;

                list_each (secret, &tracker->parts->long_secrets) {
                        size_t offset = piece - (uintptr_t)secret->data;

                        if (offset < secret->size)
                                return (struct echo){ .secret = *secret,
                                                      .bit = CHAR_BIT * offset + bits,
                                                      .form = form,
                                                      .column = SHORTEST_ROW,
                                                      .start = tracker->position,
                                                      .end = tracker->position };
                }
        }
        return (struct echo){ 0 };
}

/* These two tell how much of `found` goes on with the echo. */
static size_t compare_bytes(struct echo *echo, struct bytes found)
{
        size_t done = MIN(echo->bit / CHAR_BIT, echo->secret.size), size = 0;
        size_t most = MIN(echo->secret.size - done, found.size);
        const char *expected = echo->secret.data + done;

        while (size + STRIDE <= most && memcmp(expected + size, found.data + size, STRIDE) == 0)
                size += STRIDE;
        while (size < most && expected[size] == found.data[size])
                size++;
        echo->bit += CHAR_BIT * size;
        return size;
}

static size_t compare_digits(struct echo *echo, struct bytes found)
{
        const unsigned char *data = (const unsigned char *)echo->secret.data;
        unsigned width = bits_per_digit(echo->form);
        size_t size = 0;

        for (; size < found.size && echo->bit / CHAR_BIT + 1 < echo->secret.size; size++) {
                unsigned pair =
                        (unsigned)data[echo->bit / CHAR_BIT] << CHAR_BIT | data[echo->bit / CHAR_BIT + 1];
                unsigned digit = pair >> (2 * CHAR_BIT - width - echo->bit % CHAR_BIT) & ((1U << width) - 1);

                if (found.data[size] == echo->form->digits[digit]) {
                        echo->bit += width;
                        echo->column++;
                } else if (found.data[size] == '\n' && echo->column >= SHORTEST_ROW) {
                        echo->column = 0;
                } else {
                        break;
                }
        }
        return size;
}

static void compare(struct tracker *tracker)
{
        struct echo *echo = &tracker->echo;
        size_t offset = echo->end - tracker->write_start;
        struct bytes found = { tracker->write.data + offset, tracker->write.size - offset };
        size_t size = (echo->form ? compare_digits : compare_bytes)(echo, found), kept = MIN(size, MARGIN);

        echo->end += size;
        echo->has_ended = size < found.size;
        if (tracker->echoed.size >= 2 * (size_t)MARGIN)
                buffer_drop(&tracker->echoed, tracker->echoed.size - MARGIN);
        buffer_append(&tracker->echoed, found.data + size - kept, kept);
}

static void resume(struct tracker *tracker)
{
        struct bytes write = tracker->write, echoed = buffer_bytes(&tracker->echoed);
        uint64_t write_start = tracker->write_start, start = tracker->echo.end - MARGIN;

        tracker->echo = (struct echo){ 0 };
        tracker_restart(tracker, start);
        if (start >= write_start)
                return;
        tracker->write = (struct bytes){ echoed.data + echoed.size - MARGIN, write_start - start };
        tracker->write_start = start;
        tracker_feed(tracker, tracker->write.size);
        tracker->write = write;
        tracker->write_start = write_start;
}

void echo_seek(struct tracker *tracker)
{
        struct echo *echo = &tracker->echo;

        if (!tracker->parts->long_secrets.count)
                return;
        if (!echo->secret.size || (echo->has_ended && tracker->position >= echo->end))
                *echo = guess(tracker);
        if (echo->secret.size && !echo->has_ended)
                compare(tracker);
}

bool echo_pass_over(struct tracker *tracker, bool last)
{
        struct echo *echo = &tracker->echo;

        echo_seek(tracker);
        if (!echo->secret.size || tracker->echoed.exhausted)
                return false;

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
