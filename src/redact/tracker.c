#include "redact/tracker.h"

enum {
        /* More colour and carriage returns in a row end a match, or they could be held back without bound. */
        WIDEST_GAP = 256,
        FIRST_TRAIL_CAPACITY = 64,
        /* The columns at which encoders wrap. */
        XXD_WIDTH = 60,
        PEM_WIDTH = 64,
        MIME_WIDTH = 76,
        BASE64_DIGIT = 1,
        HEX_DIGIT = 2,
};

void tracker_start(struct tracker *tracker, const struct matcher *matcher)
{
        *tracker = (struct tracker){ .parts = &matcher->parts, .ends = &matcher->ends };
        for (enum view view = 0; view < VIEW_COUNT; view++)
                automaton_start(&tracker->automata[view], &matcher->entrances[view], view,
                                matcher->allowance);
}

void tracker_release(struct tracker *tracker)
{
        for (enum view view = 0; view < VIEW_COUNT; view++) {
                automaton_release(&tracker->automata[view]);
                free(tracker->trails[view].places);
        }
        buffer_release(&tracker->runs.buffer);
        buffer_release(&tracker->echoed);
}

int tracker_check(const struct tracker *tracker, cloche_error *error)
{
        for (enum view view = 0; view < VIEW_COUNT; view++)
                TRY(automaton_check(&tracker->automata[view], error));
        TRY(buffer_check(&tracker->echoed, error));
        return tracker->exhausted ? fail_memory(error) : buffer_check(&tracker->runs.buffer, error);
}

static void forget_from(struct tracker *tracker, enum view first)
{
        for (enum view view = first; view < VIEW_COUNT; view++)
                automaton_forget(&tracker->automata[view]);
        tracker->dump.phase = DUMP_OUTSIDE;
        tracker->dump.lead = DUMP_OTHER;
        tracker->dump.digits = 0;
        tracker->cells = (struct cells){ 0 };
        tracker->list = (struct hex_list){ 0 };
        tracker->hides_column = false;
}

static bool grow_trail(struct trail *trail)
{
        struct trail grown = { .count = trail->count,
                               .capacity = MAX(2 * trail->capacity, FIRST_TRAIL_CAPACITY) };

        grown.places = calloc(grown.capacity, sizeof *grown.places);
        if (!grown.places)
                return false;
        for (uint64_t back = 1; back <= trail->capacity; back++)
                *trail_place(&grown, back) = *trail_place(trail, back);
        free(trail->places);
        *trail = grown;
        return true;
}

__attribute__((always_inline)) static inline const struct state *
step(struct tracker *tracker, enum view view, char byte, uint64_t position, bool doubtful)
{
        struct automaton *automaton = &tracker->automata[view];
        struct trail *trail = &tracker->trails[view];
        const struct state *state = automaton_step(automaton, byte);

        if (state->depth >= trail->capacity && !grow_trail(trail)) {
                tracker->exhausted = true;
                automaton_forget(automaton);
                return automaton->state;
        }
        *trail_place(trail, 0) = 2 * position + doubtful;
        trail->count++;
        return state;
}

static void hide_token_end(struct tracker *tracker)
{
        uint64_t end = tracker->position + 1;
        size_t size = MIN(end - tracker->write_start, tracker->ends->longest);
        const struct run *last = runs_last(&tracker->runs);

        /* Nothing is left to hide if the last run reaches back as far as a token can, or to white space. */
        if (last && (last->start <= end - size ||
                     (unsigned char)tracker->write.data[last->start - 1 - tracker->write_start] <= ' '))
                return;
        size = ends_match(tracker->ends,
                          (struct bytes){ tracker->write.data + (end - size - tracker->write_start), size });
        if (size)
                runs_add(&tracker->runs, (struct run){ end - size, end });
}

static void hide_match(struct tracker *tracker, enum view view, const struct state *state, char byte)
{
        struct run run = { hiding_start(&tracker->trails[view], state->matched), tracker->position + 1 };

        tracker->match_end = run.end;
        /* A secret's final line break shows, or the next line would join the marker's. */
        if (byte == '\n' && tracker->text_end > run.start)
                run.end = tracker->text_end;
        runs_add(&tracker->runs, run);
        if (state->ends_token)
                hide_token_end(tracker);
}

/* Every further byte of a token is a match, so this case is worth a shorter way. */
static inline bool extends_last_run(struct tracker *tracker, enum view view, const struct state *state,
                                    char byte)
{
        struct run *last = runs_last(&tracker->runs);

        if (!last || last->end != tracker->position || byte == '\n' || state->ends_token ||
            last->start > *trail_place(&tracker->trails[view], state->matched) / 2)
                return false;
        tracker->match_end = ++last->end;
        return true;
}

__attribute__((always_inline)) static inline void advance(struct tracker *tracker, enum view view, char byte,
                                                          bool doubtful)
{
        if (!tracker->automata[view].entrance)
                return;
        const struct state *state = step(tracker, view, byte, tracker->position, doubtful);
        if (state->matched && !extends_last_run(tracker, view, state, byte))
                hide_match(tracker, view, state, byte);
        if (view == VIEW_VISIBLE && state->framed)
                runs_add(&tracker->runs,
                         (struct run){ *trail_place(&tracker->trails[view], state->framed - 1) / 2,
                                       *trail_place(&tracker->trails[view], 2) / 2 + 1 });
}

/* The value is the last word of a pattern, and only it is hidden. */
static void take_named(struct tracker *tracker, char byte)
{
        if (!is_plain(byte)) {
                tracker->separator = byte == '\n' || tracker->separator == '\n' ? '\n' : ' ';
                return;
        }
        if (tracker->separator) {
                step(tracker, VIEW_NAMED, tracker->separator, tracker->position, false);
                tracker->separator = 0;
                tracker->word_start = tracker->position;
                tracker->word_size = 0;
        }
        tracker->word_size++;
        if (step(tracker, VIEW_NAMED, byte, tracker->position, false)->matched)
                runs_add(&tracker->runs, (struct run){ tracker->word_start, tracker->position + 1 });
}

/* Takes a byte that is written from `start` to `end`, and tells whether it ends a match. */
static bool take_decoded(struct tracker *tracker, enum view view, unsigned byte, uint64_t start, uint64_t end)
{
        if (!tracker->automata[view].entrance || byte == '\r')
                return false;
        uint32_t matched = step(tracker, view, (char)byte, start, false)->matched;
        if (matched)
                runs_add(&tracker->runs, (struct run){ hiding_start(&tracker->trails[view], matched), end });
        return matched;
}

static void take_group(struct tracker *tracker, size_t size)
{
        const struct dump *dump = &tracker->dump;
        const uint64_t *places = dump->places;
        uint64_t end = places[dump_group_digits(dump, size) - 1] + 1;
        unsigned value = dump_value(dump, size);

        for (size_t i = 0; i < size; i++) {
                if (dump->is_octal)
                        automaton_forget(&tracker->automata[VIEW_DECODED]);
                else
                        tracker->hides_column |= take_decoded(tracker, VIEW_DECODED,
                                                              value >> CHAR_BIT * (size - 1 - i) & UCHAR_MAX,
                                                              places[2 * i], places[2 * i + 1] + 1);
                if (!dump->may_be_swapped)
                        automaton_forget(&tracker->automata[VIEW_SWAPPED]);
                else
                        tracker->hides_column |= take_decoded(
                                tracker, VIEW_SWAPPED, value >> CHAR_BIT * i & UCHAR_MAX, places[0], end);
        }
}

static inline void take_listed(struct tracker *tracker, enum view view, enum list_step taken, uint8_t value,
                               uint64_t start)
{
        if (taken == LIST_BREAKS_OFF || taken == LIST_STARTS_ANEW)
                automaton_forget(&tracker->automata[view]);
        if (taken == LIST_HAS_BYTE || taken == LIST_STARTS_ANEW)
                take_decoded(tracker, view, value, start, tracker->position + 1);
}

static inline void take_lists(struct tracker *tracker, char byte)
{
        enum list_step taken = hex_list_take(&tracker->list, byte, tracker->position);

        take_listed(tracker, VIEW_LISTED, taken, tracker->list.value, tracker->list.place);
        taken = cells_take(&tracker->cells, byte, tracker->position);
        take_listed(tracker, VIEW_CELLS, taken, tracker->cells.value, tracker->cells.place);
}

__attribute__((always_inline)) static inline void take_dumped(struct tracker *tracker, char byte)
{
        struct dump_step taken = dump_take(&tracker->dump, byte, tracker->position);

        if (taken.size)
                take_group(tracker, taken.size);
        for (enum view view = VIEW_DECODED; taken.breaks_off && view <= VIEW_SWAPPED; view++)
                automaton_forget(&tracker->automata[view]);
        if (!tracker->hides_column)
                return;
        if (taken.breaks_off || byte == '\n')
                tracker->hides_column = false;
        else if (tracker->dump.phase == DUMP_COLUMN)
                runs_add(&tracker->runs, (struct run){ tracker->position, tracker->position + 1 });
}

/* A table, since tests of random digits are mispredicted. */
static inline unsigned digit_kind(char byte)
{
        static const uint8_t kinds[UCHAR_MAX + 1] = {
                ['0' ... '9'] = BASE64_DIGIT | HEX_DIGIT,
                ['A' ... 'F'] = BASE64_DIGIT | HEX_DIGIT,
                ['a' ... 'f'] = BASE64_DIGIT | HEX_DIGIT,
                ['G' ... 'Z'] = BASE64_DIGIT,
                ['g' ... 'z'] = BASE64_DIGIT,
                ['+'] = BASE64_DIGIT,
                ['/'] = BASE64_DIGIT,
                ['-'] = BASE64_DIGIT,
                ['_'] = BASE64_DIGIT,
        };

        return kinds[(unsigned char)byte];
}

static inline void count_digit(struct tracker *tracker, char byte)
{
        tracker->digits = digit_kind(byte) ? tracker->digits + 1 : 0;
        tracker->hex_digits = (tracker->hex_digits + 1) * (digit_kind(byte) / HEX_DIGIT);
}

/* Whether a line break here is taken for an encoder's. A line that ends in a secret, or is the 64 hex digits
 * of a SHA-256, has such a width only by chance and does not count. */
static bool is_at_wrap_column(const struct tracker *tracker)
{
        if (tracker->digits < XXD_WIDTH || tracker->match_end > tracker->position)
                return false;
        return tracker->digits == XXD_WIDTH || tracker->digits == MIME_WIDTH ||
               (tracker->digits == PEM_WIDTH && tracker->hex_digits < PEM_WIDTH);
}

static void take_visible(struct tracker *tracker, char byte)
{
        bool is_break = byte == '\n';

        take_dumped(tracker, byte);
        take_lists(tracker, byte);
        if (tracker->automata[VIEW_NAMED].entrance)
                take_named(tracker, byte);
        advance(tracker, VIEW_VISIBLE, byte, false);
        if (!is_break) {
                if (digit_kind(byte) || byte == '=')
                        advance(tracker, VIEW_UNWRAPPED, byte, tracker->after_doubtful_break);
                else
                        automaton_forget(&tracker->automata[VIEW_UNWRAPPED]);
                tracker->may_wrap = is_at_wrap_column(tracker);
        } else {
                tracker->line_end = tracker->position + 1;
                tracker->line_text_end = tracker->text_end;
                if (tracker->after_break)
                        automaton_forget(&tracker->automata[VIEW_UNWRAPPED]);
        }
        tracker->after_break = is_break;
        tracker->after_doubtful_break = is_break && !tracker->may_wrap;
        tracker->gap = 0;
}

void tracker_feed(struct tracker *tracker, size_t size)
{
        const char *at = tracker->write.data + (tracker->position - tracker->write_start);

        for (enum view view = VIEW_VISIBLE; view <= VIEW_UNWRAPPED; view++) {
                const struct automaton *automaton = &tracker->automata[view];

                if (automaton->entrance && automaton->entrance->is_large)
                        entrance_prefetch(automaton->entrance, automaton->latest, (struct bytes){ at, size },
                                          view == VIEW_UNWRAPPED);
        }
        for (const char *end = at + size; at < end; at++, tracker->position++) {
                char byte = *at;

                count_digit(tracker, byte);
                if (byte != '\n' && byte != '\r')
                        tracker->text_end = tracker->position + 1;
                advance(tracker, VIEW_RAW, byte, false);
                if (is_visible(&tracker->colour, byte))
                        take_visible(tracker, byte);
                else if (++tracker->gap > WIDEST_GAP)
                        forget_from(tracker, VIEW_VISIBLE);
        }
}

/* A group is known only when its word has ended. */
void tracker_end_stream(struct tracker *tracker)
{
        take_dumped(tracker, '\n');
}

void tracker_settle(struct tracker *tracker)
{
        for (enum view view = 0; view < VIEW_COUNT; view++)
                automaton_settle(&tracker->automata[view]);
}

void tracker_restart(struct tracker *tracker, uint64_t position)
{
        forget_from(tracker, VIEW_RAW);
        tracker->position = position;
        tracker->colour = IN_TEXT;
        tracker->word_size = 0;
}

void tracker_skip(struct tracker *tracker, struct bytes text)
{
        size_t at = text.size - 1;

        while (at && text.size - at <= MIME_WIDTH && digit_kind(text.data[at]))
                at--;
        for (; at < text.size; at++)
                count_digit(tracker, text.data[at]);
        tracker_restart(tracker, tracker->position + text.size);
}

uint64_t tracker_earliest(const struct tracker *tracker)
{
        uint64_t earliest = dump_is_in_group(&tracker->dump) ? tracker->dump.places[0] : tracker->position;

        if (tracker->list.digits == 1)
                earliest = MIN(earliest, tracker->list.place);
        /* The sieve knows a cell only with its padding, which may have come in an earlier write. */
        if (!tracker->cells.is_open)
                earliest = MIN(earliest, tracker->position - tracker->cells.spaces);
        /* The sieve names only the start of a dump. */
        if (tracker->dump.phase != DUMP_OUTSIDE || tracker->cells.is_certain)
                return 0;
        for (enum view view = 0; view < VIEW_COUNT; view++)
                if (automaton_open(&tracker->automata[view]))
                        earliest = MIN(earliest, *trail_place(&tracker->trails[view],
                                                              automaton_open(&tracker->automata[view])) /
                                                         2);
        return earliest;
}
