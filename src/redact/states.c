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
        } else if ((model = store_find(store, patterns, state->depth))) {
                *state = *model;
        } else if ((model = store_allocate(store, sizeof *model))) {
                find_matches(state);
                if (needs_writing(state))
                        write_further(store, state, automaton->entrance->patterns);
                *model = *state;
                store_add(store, patterns, state->depth, model);
        }
}

static struct state *make_state(struct automaton *automaton, const struct pattern *patterns, size_t count,
                                unsigned depth)
{
        struct state *state = store_allocate(&automaton->states, sizeof *state);

        if (!state)
                return NULL;
        state->patterns = patterns;
        state->count = (uint32_t)count;
        state->depth = (uint16_t)depth;
        describe(automaton, state);
        return automaton_is_exhausted(automaton) ? NULL : state;
}

static void write_out(struct store *store, struct state *model, struct reserve spares, struct patterns shared)
{
        struct pattern *patterns = store_allocate(store, spares.count * sizeof *patterns);

        if (!patterns || !spares.count)
                return;
        for (size_t i = 0; i < spares.count; i++)
                pattern_make(&patterns[i], spares.parts, spares.items[i].part, spares.items[i].form);
        model->patterns = patterns;
        model->count = (uint32_t)spares.count;
        write_further(store, model, shared);
}

/* Spares that have just been joined, or whose heads end here, are sorted by their next heads. That is done in
 * place: they are all alike in what their parents are sorted by. */
static void keep_spares(struct store *store, struct state *model, struct reserve spares,
                        struct patterns shared)
{
        struct reserve *kept = store_allocate(store, sizeof *kept);
        struct spare samples[MOST_SAMPLES];

        if (!spares.skipped || model->depth == spares.skipped + HEAD_SIZE) {
                spares.skipped = model->depth;
                store->arena.exhausted |= reserve_sort(spares, NULL) < 0;
                store->work += spares.count * (spares.skipped + HEAD_SIZE);
        }
        if (!kept)
                return;
        *kept = spares;
        model->spares = kept;
        store->work += spares.count;
        spares.count = reserve_sample(kept, model->depth, samples);
        spares.items = samples;
        write_out(store, model, spares, shared);
}

/* A list of secrets can have a million forms that start alike. They are written out only when few are left,
 * or at a depth that only long lines reach. */
static struct state *model_of_spares(struct automaton *automaton, struct reserve spares, unsigned depth)
{
        const bool keeps = spares.count >= SMALLEST_CROWD && depth < DEEPEST_HEAD;
        struct store *store = store_for(automaton, spares.count);
        struct state *model = store_find(store, spares.items, depth);

        if (!model && (model = store_allocate(store, sizeof *model))) {
                model->depth = (uint16_t)depth;
                (keeps ? keep_spares : write_out)(store, model, spares, automaton->entrance->patterns);
                store_add(store, spares.items, depth, model);
        }
        return model;
}

static struct state *make_from_model(struct automaton *automaton, const struct state *model)
{
        if (!model || !model->count || automaton_is_exhausted(automaton))
                return NULL;
        struct state *state = make_state(automaton, model->patterns, model->count, model->depth);
        if (state)
                state->spares = model->spares;
        return state;
}

/* A search among spares is slow, so its result is kept, even if it finds nothing. */
static struct state *next_model(struct automaton *automaton, const struct state *parent, unsigned char byte)
{
        const unsigned depth = parent->depth + 1U;
        struct state *model = store_find(&automaton->texts, parent->spares, byte);

        if (model)
                return model;
        struct reserve spares =
                reserve_find(parent->spares, automaton->latest, depth - parent->spares->skipped, SIZE_MAX);
        model = spares.count ? model_of_spares(automaton, spares, depth)
                             : store_allocate(&automaton->texts, sizeof *model);
        if (model)
                store_add(&automaton->texts, parent->spares, byte, model);
        return model;
}

struct state *make_next_state(struct automaton *automaton, const struct state *parent)
{
        const unsigned char byte = (unsigned char)automaton->latest;

        if (parent->spares)
                return make_from_model(automaton, next_model(automaton, parent, byte));
        uint32_t first = count_below(parent, 0, byte);
        if (first == parent->count || pattern_byte(&parent->patterns[first], parent->depth) != (char)byte)
                return NULL;
        uint32_t end = count_below(parent, first + 1, byte + 1);
        return make_state(automaton, parent->patterns + first, end - first, parent->depth + 1U);
}

/* One spare for each of the patterns, and for each form that the entrance's spares stand for. */
static const struct reserve *join(struct automaton *automaton, struct patterns found, struct reserve spares)
{
        unsigned size = automaton->entrance->size;
        struct state *known = store_find(&automaton->texts, spares.items, 0)
                                      ?: store_find(&automaton->crowds, spares.items, 0);

        if (known)
                return known->spares;
        size_t count = found.count + reserve_expand(&spares, size, NULL);
        /* A spare takes much less room than a pattern, so it pays to keep fewer. */
        struct store *store = store_for(automaton, count * (sizeof(struct pattern) / sizeof(struct spare)));
        struct spare *items = store_allocate(store, count * sizeof *items);
        struct reserve *all = store_allocate(store, sizeof *all);
        if (!items || !all || !(known = store_allocate(store, sizeof *known)))
                return NULL;
        for (size_t i = 0; i < found.count; i++)
                items[i] = spare_of(&found.items[i]);
        reserve_expand(&spares, size, items + found.count);
        store->work += spares.count * MOST_FORMS * HEAD_SIZE;
        *all = (struct reserve){ .items = items, .count = count, .parts = spares.parts };
        known->spares = all;
        store_add(store, spares.items, 0, known);
        return all;
}

struct state *make_first_state(struct automaton *automaton, struct patterns found, struct reserve spares)
{
        const unsigned depth = automaton->entrance->size;

        if (!spares.count)
                return make_state(automaton, found.items, found.count, depth);
        const struct reserve *all = join(automaton, found, spares);
        return all ? make_from_model(automaton, model_of_spares(automaton, *all, depth)) : NULL;
}
