#include "redact/tracker.h"

enum {
        /* More colour and carriage returns in a row end a match, or they could be held back without bound. */
        WIDEST_GAP = 256,
        /* So much of a pattern may show for the sake of someone who waits for it. */
        HARMLESS_PREFIX = 3,
        FIRST_TRAIL_CAPACITY = 64,
        /* The columns at which encoders wrap. */
        XXD_WIDTH = 60,
        PEM_WIDTH = 64,
        MIME_WIDTH = 76,
};

void tracker_start(struct tracker *tracker, const struct patterns views[VIEW_COUNT])
{
        *tracker = (struct tracker){ 0 };
        for (enum view view = 0; view < VIEW_COUNT; view++)
                automaton_start(&tracker->automata[view], views[view]);
}

void tracker_release(struct tracker *tracker)
{
        for (enum view view = 0; view < VIEW_COUNT; view++) {
                automaton_release(&tracker->automata[view]);
                free(tracker->trails[view].places);
        }
        buffer_release(&tracker->runs.buffer);
}

int tracker_check(const struct tracker *tracker, cloche_error *error)
{
        for (enum view view = 0; view < VIEW_COUNT; view++)
                TRY(arena_check(&tracker->automata[view].arena, 0, error));
        return tracker->exhausted ? fail_memory(error) : buffer_check(&tracker->runs.buffer, error);
}

static void forget(struct tracker *tracker, enum view view)
{
        tracker->automata[view].state = &tracker->automata[view].root;
}

static uint64_t *place(const struct trail *trail, uint64_t back)
{
        return &trail->places[(trail->count - back) & (trail->capacity - 1)];
}

static bool grow_trail(struct trail *trail)
{
        struct trail grown = { .count = trail->count,
                               .capacity = MAX(2 * trail->capacity, FIRST_TRAIL_CAPACITY) };

        grown.places = calloc(grown.capacity, sizeof *grown.places);
        if (!grown.places)
                return false;
        for (uint64_t back = 1; back <= trail->capacity; back++)
                *place(&grown, back) = *place(trail, back);
        free(trail->places);
        *trail = grown;
        return true;
}

/* Where hiding starts for the last `size` bytes of a view. Any line may end in the first digits of some
 * encoding, and holding back "y\n" of "ready\n" would stall its reader. So unless the line looks wrapped, a
 * harmless prefix before its break is left to show. */
static uint64_t hiding_start(const struct trail *trail, uint32_t size)
{
        for (uint32_t shown = MIN(HARMLESS_PREFIX, size - 1); shown; shown--)
                if (*place(trail, size - shown) % 2)
                        return *place(trail, size - shown) / 2;
        return *place(trail, size) / 2;
}

static inline void advance(struct tracker *tracker, enum view view, char byte, bool doubtful)
{
        struct automaton *automaton = &tracker->automata[view];
        struct trail *trail = &tracker->trails[view];

        if (!automaton->root.count)
                return;
        const struct state *state = automaton_step(automaton, byte);
        if (state->depth >= trail->capacity && !grow_trail(trail)) {
                tracker->exhausted = true;
                return forget(tracker, view);
        }
        *place(trail, 0) = 2 * tracker->position + doubtful;
        trail->count++;
        if (!state->matched)
                return;
        tracker->match_end = tracker->position + 1;
        runs_add(&tracker->runs, (struct run){ hiding_start(trail, state->matched), tracker->match_end });
}

static bool is_base64_digit(char byte)
{
        return (is_plain(byte) && byte != '.') || byte == '+' || byte == '/';
}

static void count_digit(struct tracker *tracker, char byte)
{
        bool is_hex = (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'f');

        tracker->digits = (tracker->digits + 1) * is_base64_digit(byte);
        tracker->hex_digits = (tracker->hex_digits + 1) * is_hex;
}

/* A secret of such a width ends its line, and so do the 64 hex digits of a SHA-256. */
static bool is_at_wrap_column(const struct tracker *tracker)
{
        if (tracker->match_end > tracker->position)
                return false;
        return tracker->digits == XXD_WIDTH || tracker->digits == MIME_WIDTH ||
               (tracker->digits == PEM_WIDTH && tracker->hex_digits < PEM_WIDTH);
}

static void take_visible(struct tracker *tracker, char byte)
{
        bool is_break = byte == '\n';

        advance(tracker, VIEW_VISIBLE, byte, false);
        if (!is_break) {
                advance(tracker, VIEW_UNWRAPPED, byte, tracker->after_doubtful_break);
                tracker->may_wrap = is_at_wrap_column(tracker);
        } else if (tracker->after_break) {
                forget(tracker, VIEW_UNWRAPPED);
        }
        tracker->after_break = is_break;
        tracker->after_doubtful_break = is_break && !tracker->may_wrap;
        tracker->gap = 0;
}

void tracker_feed(struct tracker *tracker, struct bytes text)
{
        for (size_t at = 0; at < text.size; at++, tracker->position++) {
                char byte = text.data[at];

                count_digit(tracker, byte);
                advance(tracker, VIEW_RAW, byte, false);
                if (is_visible(&tracker->colour, byte)) {
                        take_visible(tracker, byte);
                } else if (++tracker->gap > WIDEST_GAP) {
                        forget(tracker, VIEW_VISIBLE);
                        forget(tracker, VIEW_UNWRAPPED);
                }
        }
}

void tracker_skip(struct tracker *tracker, struct bytes text)
{
        size_t at = text.size - 1;

        for (enum view view = 0; view < VIEW_COUNT; view++)
                forget(tracker, view);
        while (at && text.size - at <= MIME_WIDTH && is_base64_digit(text.data[at]))
                at--;
        for (; at < text.size; at++)
                count_digit(tracker, text.data[at]);
        tracker->position += text.size;
        tracker->colour = IN_TEXT;
}

uint64_t tracker_earliest(const struct tracker *tracker)
{
        uint64_t earliest = tracker->position;

        for (enum view view = 0; view < VIEW_COUNT; view++)
                if (tracker->automata[view].state->open)
                        earliest =
                                MIN(earliest,
                                    *place(&tracker->trails[view], tracker->automata[view].state->open) / 2);
        return earliest;
}

static uint32_t held_size(const struct tracker *tracker, enum view view)
{
        uint32_t open = tracker->automata[view].state->open;

        return view == VIEW_UNWRAPPED && tracker->after_doubtful_break && open <= HARMLESS_PREFIX ? 0 : open;
}

uint64_t tracker_settled(const struct tracker *tracker)
{
        uint64_t settled = tracker->position;

        for (enum view view = 0; view < VIEW_COUNT; view++)
                if (held_size(tracker, view))
                        settled =
                                MIN(settled, hiding_start(&tracker->trails[view], held_size(tracker, view)));
        return settled;
}

static bool is_harmless(const struct state *state)
{
        for (const struct pattern *pattern = state->patterns; pattern < state->patterns + state->count;
             pattern++)
                if (pattern->size > state->depth &&
                    (state->depth > HARMLESS_PREFIX || pattern->size <= 4 * state->depth))
                        return false;
        return true;
}

bool tracker_may_echo(const struct tracker *tracker)
{
        for (enum view view = 0; view < VIEW_COUNT; view++)
                for (const struct state *state = tracker->automata[view].state;
                     held_size(tracker, view) && state->open; state = state->fallback)
                        if (!is_harmless(state))
                                return false;
        return true;
}
