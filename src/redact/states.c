#include "redact/states.h"

#include <sys/param.h>

enum {
        GROWTH = 4,
        /* More than the forms of one part. */
        SMALLEST_CROWD = 128,
};

static bool sorts_below(const struct state *state, uint32_t index, int byte)
{
        const struct pattern *pattern = &state->patterns[index];

        return pattern->size == state->depth || (unsigned char)pattern_byte(pattern, state->depth) < byte;
}

/* How many of the state's patterns end there or go on with a smaller byte; `low` at least. */
static uint32_t count_below(const struct state *state, uint32_t low, int byte)
{
        /* Often all of them go on alike, so the last and the first are tried before the middle. */
        if (sorts_below(state, state->count - 1, byte))
                return state->count;
        for (uint32_t high = state->count - 1, middle = low; low < high; middle = low + (high - low) / 2)
                if (sorts_below(state, middle, byte))
                        low = middle + 1;
                else
                        high = middle;
        return low;
}

/* The text of one of the state's patterns, for the others to share. Empty if memory ran out. */
static struct bytes write_trunk(struct store *store, const struct state *state, const struct part *parts,
                                char *room)
{
        struct pattern chosen = state->patterns[any_index(state->count)];

        pattern_write(&chosen, parts, room, MIN(GROWTH * (size_t)state->depth, LONGEST_PATTERN));
        char *trunk = store_allocate(store, chosen.size);
        return trunk ? (struct bytes){ memcpy(trunk, room, chosen.size), chosen.size } : (struct bytes){ 0 };
}

/* Gives the state copies of its patterns with more of their text written out. A crowd that has its own copies
 * already changes those, which keeps them in order for its parents too. */
static void write_further(struct store *store, struct state *state, struct patterns shared)
{
        bool is_shared =
                (uintptr_t)state->patterns - (uintptr_t)shared.items < shared.count * sizeof *shared.items;
        bool copies = is_shared || state->count < SMALLEST_CROWD;
        char room[LONGEST_PATTERN + 1];
        struct bytes trunk = write_trunk(store, state, shared.parts, room);
        struct patterns longer = { copies ? store_allocate(store, state->count * sizeof *longer.items)
                                          : (struct pattern *)state->patterns,
                                   0, shared.parts };

        for (; trunk.size && longer.items && longer.count < state->count; longer.count++) {
                longer.items[longer.count] = state->patterns[longer.count];
                pattern_write_along(&longer.items[longer.count], shared.parts, room, trunk);
        }
        store->work += longer.count * trunk.size;
        explicit_bzero(room, MIN(GROWTH * (size_t)state->depth + TAIL_SIZE, LONGEST_PATTERN) + 1);
        if (copies)
                patterns_sort(&longer);
        else
                patterns_order(longer.items, longer.count);
        state->patterns = longer.items;
        state->count = (uint32_t)longer.count;
}

static void find_matches(struct state *state)
{
        const struct pattern *pattern = state->patterns, *end = pattern + state->count;

        for (; pattern < end && pattern->size == state->depth && !pattern->goes_on; pattern++) {
                *(pattern->form == FORM_FRAMED ? &state->framed : &state->matched) = state->depth;
                state->ends_token |= pattern->form == FORM_END;
        }
        if (pattern < end)
                state->open = state->depth;
        for (; state->depth >= SHORTEST_FRAGMENT && !state->matched && pattern < end; pattern++)
                if (pattern->beginning && pattern->beginning <= state->depth)
                        state->matched = state->depth;
}

static bool needs_writing(const struct state *state)
{
        const struct pattern *last = &state->patterns[state->count - 1];

        return last->size == state->depth && last->goes_on;
}

static struct store *store_for(struct automaton *automaton, size_t count)
{
        return count < SMALLEST_CROWD ? &automaton->texts : &automaton->crowds;
}

/* What is costly to work out is kept as a model, which outlives the state. */
static void describe(struct automaton *automaton, struct state *state)
{
        const struct pattern *patterns = state->patterns;
        bool is_crowd = state->count >= SMALLEST_CROWD;
        struct store *store = store_for(automaton, state->count);
        struct state *model;

        if (!is_crowd && !needs_writing(state)) {
                find_matches(state);
        } else if ((model = store_find(store, (uintptr_t)patterns, state->depth))) {
                *state = *model;
        } else if ((model = store_allocate(store, sizeof *model))) {
                find_matches(state);
                if (needs_writing(state))
                        write_further(store, state, automaton->entrance->patterns);
                *model = *state;
                store_add(store, (uintptr_t)patterns, state->depth, model);
        }
}

static void add_readings(const struct reader *reader, struct state *state, struct readings readings)
{
        state->reading_count = (uint32_t)readings.count;
        memcpy(state + 1, readings.items, readings.count * sizeof *readings.items);
        if (state->depth >= SHORTEST_PART && readings_match(reader, readings))
                state->matched = state->depth;
        if (readings_go_on(reader, readings)) {
                state->open = state->depth;
                state->spare_size = (uint16_t)readings_least_size(reader, readings);
        }
}

static struct state *make_state(struct automaton *automaton, struct patterns found, struct readings readings,
                                unsigned depth)
{
        if (!found.count && !readings.count)
                return NULL;
        struct state *state =
                store_allocate(&automaton->states, sizeof *state + readings.count * sizeof *readings.items);
        if (!state)
                return NULL;
        state->patterns = found.items;
        state->count = (uint32_t)found.count;
        state->depth = (uint16_t)depth;
        if (found.count)
                describe(automaton, state);
        if (readings.count)
                add_readings(&automaton->reader, state, readings);
        return automaton_is_exhausted(automaton) ? NULL : state;
}

static struct patterns find_next_patterns(const struct state *parent, unsigned char byte)
{
        uint32_t first = parent->count ? count_below(parent, 0, byte) : 0;

        if (first == parent->count || pattern_byte(&parent->patterns[first], parent->depth) != (char)byte)
                return (struct patterns){ 0 };
        return (struct patterns){ .items = (struct pattern *)parent->patterns + first,
                                  .count = count_below(parent, first + 1, byte + 1) - first };
}

struct state *make_next_state(struct automaton *automaton, const struct state *parent)
{
        struct readings readings = { (const struct reading *)(parent + 1), parent->reading_count };

        if (readings.count)
                readings = reader_step(&automaton->reader, readings, automaton->latest);
        return make_state(automaton, find_next_patterns(parent, (unsigned char)automaton->latest), readings,
                          parent->depth + 1U);
}

struct state *make_first_state(struct automaton *automaton)
{
        const unsigned depth = automaton->entrance->size;

        return make_state(automaton, entrance_find(automaton->entrance, automaton->latest, depth),
                          reader_start(&automaton->reader, automaton->latest, depth), depth);
}
