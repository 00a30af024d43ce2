#include "redact/holding.h"

#include "redact/echo.h"

enum {
        /* From this many characters on, the start of a form is no accident. */
        TELLING_PREFIX = 12,
        /* A prefix must be less than this part of its pattern to be harmless. */
        LARGE_SHARE = 4,
};

static bool holds_back(const struct tracker *tracker, enum view view)
{
        uint32_t open = automaton_open(&tracker->automata[view]);

        if (view == VIEW_NAMED)
                return !tracker->separator && open > tracker->word_size;
        return open > (view == VIEW_UNWRAPPED && tracker->after_doubtful_break ? HARMLESS_PREFIX : 0);
}

/* Whether a match may start with a byte of which one or two `digits` have come. */
static bool may_start_match(const struct tracker *tracker, const uint8_t *digits, bool is_whole)
{
        const struct entrance *entrance = tracker->automata[VIEW_DECODED].entrance;
        int low = digits[0] << 4 | (is_whole ? digits[1] : 0);

        return entrance && entrance_has_first_byte(entrance, low, is_whole ? low : low | 15);
}

/* The digits of a group whose word has not ended wait from the first byte that may start a match. */
static uint64_t held_digits_from(const struct tracker *tracker)
{
        const struct dump *dump = &tracker->dump;

        if (cells_is_in_escape(&tracker->cells) && tracker->automata[VIEW_CELLS].entrance)
                return tracker->cells.place;
        if (dump_is_in_group(dump) && dump_may_swap(dump) && tracker->automata[VIEW_SWAPPED].entrance)
                return dump->places[0];
        for (size_t digit = 0; dump->digits <= HEX_GROUP_DIGITS && digit < dump->digits; digit += 2)
                if (may_start_match(tracker, &dump->values[digit], digit + 1 < dump->digits))
                        return dump->places[digit];
        if (tracker->list.digits == 1 && may_start_match(tracker, &tracker->list.value, false))
                return tracker->list.place;
        return tracker->position;
}

uint64_t held_from(const struct tracker *tracker)
{
        uint64_t start = tracker->echo.is_ahead ? echo_hidden_end(&tracker->echo) : held_digits_from(tracker);

        for (enum view view = 0; view < VIEW_COUNT; view++)
                if (holds_back(tracker, view))
                        start = MIN(start, view == VIEW_NAMED
                                                   ? tracker->word_start
                                                   : hiding_start(&tracker->trails[view],
                                                                  automaton_open(&tracker->automata[view])));
        return start;
}

static bool is_unfinished(const struct pattern *pattern, const struct state *state)
{
        return pattern->size > state->depth || pattern->goes_on;
}

/* Whether the start of this match may show. A fragment is judged by its token, and the : before a password is
 * no secret. */
static bool is_harmless(const struct state *state)
{
        for (size_t i = 0; i < state->count; i++) {
                const struct pattern *pattern = &state->patterns[i];
                bool is_large_share =
                        pattern->form != FORM_END && pattern->size <= LARGE_SHARE * state->depth;

                if (pattern->form == FORM_FRAMED && state->depth == 1)
                        continue;
                if (is_unfinished(pattern, state) && (state->depth > HARMLESS_PREFIX || is_large_share))
                        return false;
        }
        return !state->spare_size ||
               (state->depth <= HARMLESS_PREFIX && state->spare_size > LARGE_SHARE * state->depth);
}

static bool holds_only_short_prefixes(const struct tracker *tracker)
{
        for (enum view view = 0; view < VIEW_COUNT; view++) {
                if (!holds_back(tracker, view))
                        continue;
                if (view == VIEW_NAMED && tracker->word_size > 1)
                        return false;
                for (struct state suffix = { 0 };
                     view != VIEW_NAMED && automaton_next_open(&tracker->automata[view], &suffix);)
                        if (!is_harmless(&suffix))
                                return false;
        }
        return true;
}

static bool starts_secret_itself(const struct automaton *automaton, const struct state *state)
{
        for (size_t i = 0; i < state->count; i++) {
                const struct pattern *pattern = &state->patterns[i];
                const struct part *part = &automaton->entrance->patterns.parts[pattern->part];

                if (is_unfinished(pattern, state) && pattern->form <= FORM_VISIBLE &&
                    part_is_secret_itself(part))
                        return true;
        }
        return false;
}

static bool is_telling(enum view view, const struct state *state)
{
        const struct pattern *first = state->patterns;

        if (state->depth * (view >= VIEW_DECODED ? 3 : 1) >= TELLING_PREFIX)
                return true;
        return (state->count && !first->goes_on && 2 * state->depth > first->size) ||
               (state->spare_size && state->depth >= SHORTEST_PART && 2 * state->depth > state->spare_size);
}

/* After a pause, complete lines are still held back only if they may begin a secret as it was given. */
static struct release release_lines(const struct tracker *tracker)
{
        struct release release = { tracker->line_end, { tracker->line_text_end, tracker->line_text_end } };

        for (enum view view = 0; view < VIEW_COUNT; view++) {
                const struct automaton *automaton = &tracker->automata[view];

                for (struct state suffix = { 0 };
                     view != VIEW_NAMED && automaton_next_open(automaton, &suffix);) {
                        uint64_t start = hiding_start(&tracker->trails[view], suffix.depth);

                        if (start >= tracker->line_end)
                                continue;
                        if (view <= VIEW_VISIBLE && starts_secret_itself(automaton, &suffix))
                                return (struct release){ 0 };
                        if (is_telling(view, &suffix))
                                release.hidden.start = MIN(release.hidden.start, start);
                }
        }
        return release;
}

struct release release_after_pause(const struct tracker *tracker, bool interactive)
{
        if (interactive && holds_only_short_prefixes(tracker))
                return (struct release){ .end = tracker->position };
        return held_from(tracker) < tracker->line_end ? release_lines(tracker) : (struct release){ 0 };
}
