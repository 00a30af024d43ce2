#include "redact/automaton.h"

#include <sys/param.h>

enum {
        GROWTH = 4,
        SMALLEST_CROWD = 32,
        /* Crowds are dropped only after other states of so many times their size were made. That work pays
         * for making them again. */
        WORK_PER_CROWD = 32,
        /* Few enough to stay in the processor's cache. */
        ROOM_FOR_STATES = 512 * 1024,
};

void automaton_start(struct automaton *automaton, const struct entrance *entrance, size_t allowance)
{
        *automaton = (struct automaton){ .entrance = entrance->patterns.count ? entrance : NULL,
                                         .state = &automaton->root,
                                         .allowance = allowance,
                                         .states.limit = MIN(ROOM_FOR_STATES, allowance),
                                         .crowds.limit = allowance };
}

void automaton_release(struct automaton *automaton)
{
        arena_release(&automaton->states.arena);
        arena_release(&automaton->crowds.arena);
}

static bool is_exhausted(const struct automaton *automaton)
{
        return automaton->states.arena.exhausted || automaton->crowds.arena.exhausted;
}

int automaton_check(const struct automaton *automaton, cloche_error *error)
{
        return is_exhausted(automaton) ? fail_memory(error) : 0;
}

static bool sorts_below(const struct state *state, uint32_t index, int byte)
{
        const struct pattern *pattern = &state->patterns[index];

        return pattern->size == state->depth || (unsigned char)pattern_text(pattern)[state->depth] < byte;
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

/* Gives the state copies of its patterns with more of their text written out. A crowd that has its own copies
 * already changes those, which keeps them in order for its parents too. */
static void write_further(struct store *store, struct state *state, struct patterns shared)
{
        const struct part *parts = shared.parts;
        bool is_shared =
                (uintptr_t)state->patterns - (uintptr_t)shared.items < shared.count * sizeof *shared.items;
        bool copies = is_shared || state->count < SMALLEST_CROWD;
        struct patterns longer = { copies ? store_allocate(store, state->count * sizeof *longer.items)
                                          : (struct pattern *)state->patterns,
                                   0, parts };
        size_t size = MIN(GROWTH * (size_t)state->depth, LONGEST_PATTERN);
        char room[LONGEST_PATTERN + 1];

        for (; longer.items && longer.count < state->count; longer.count++) {
                struct pattern *pattern = &longer.items[longer.count];

                *pattern = state->patterns[longer.count];
                pattern_write(pattern, parts, room, size);
                if (pattern->size <= HEAD_SIZE)
                        continue;
                /* Many lines may start alike. */
                if (longer.count && pattern[-1].size == pattern->size &&
                    memcmp(pattern[-1].longer_text, room, pattern->size) == 0) {
                        pattern->longer_text = pattern[-1].longer_text;
                        store->shared += pattern->size;
                        continue;
                }
                char *text = store_allocate(store, pattern->size);
                if (!text)
                        break;
                pattern->longer_text = memcpy(text, room, pattern->size);
        }
        explicit_bzero(room, size + 1);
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

static void describe(struct store *store, struct state *state, struct patterns shared)
{
        const struct pattern *last = &state->patterns[state->count - 1];

        find_matches(state);
        if (last->size == state->depth && last->goes_on)
                write_further(store, state, shared);
}

/* The new state still lacks its fallback, and the fields that are derived from that. */
static struct state *make_state(struct automaton *automaton, const struct pattern *patterns, size_t count,
                                unsigned depth)
{
        struct patterns shared = automaton->entrance->patterns;
        struct state *state = store_allocate(&automaton->states, sizeof *state), *model;

        if (!state)
                return NULL;
        state->patterns = patterns;
        state->count = (uint32_t)count;
        state->depth = (uint16_t)depth;
        if (count < SMALLEST_CROWD) {
                describe(&automaton->states, state, shared);
        } else if ((model = store_find(&automaton->crowds, patterns, depth))) {
                *state = *model;
        } else if ((model = store_allocate(&automaton->crowds, sizeof *model))) {
                describe(&automaton->crowds, state, shared);
                *model = *state;
                store_add(&automaton->crowds, patterns, depth, model);
        }
        return is_exhausted(automaton) ? NULL : state;
}

static struct state *known_child(const struct automaton *automaton, const struct state *parent, char byte)
{
        if (parent->child_byte == byte)
                return parent->child;
        return parent->has_more_children ? store_find(&automaton->states, parent, (unsigned char)byte) : NULL;
}

/* NULL if no pattern continues with this byte. */
static struct state *make_child(struct automaton *automaton, struct state *parent, char byte)
{
        uint32_t first = count_below(parent, 0, (unsigned char)byte);

        if (first == parent->count || pattern_text(&parent->patterns[first])[parent->depth] != byte)
                return NULL;
        uint32_t end = count_below(parent, first + 1, (unsigned char)byte + 1);
        struct state *child =
                make_state(automaton, parent->patterns + first, end - first, parent->depth + 1U);
        if (child && parent->child) {
                store_add(&automaton->states, parent, (unsigned char)byte, child);
                parent->has_more_children = true;
        } else if (child) {
                parent->child = child;
                parent->child_byte = byte;
        }
        return child;
}

/* Writes out the spares, and sorts them in among the patterns that start alike. */
static struct patterns join_spares(struct automaton *automaton, struct patterns found, struct reserve spares)
{
        size_t count = found.count + spares.count;
        struct store *store = count < SMALLEST_CROWD ? &automaton->states : &automaton->crowds;
        struct state *known = store_find(store, spares.items, 0);

        if (known)
                return (struct patterns){ (struct pattern *)known->patterns, known->count, spares.parts };
        struct patterns all = { store_allocate(store, count * sizeof *all.items), count, spares.parts };
        if (!all.items || !(known = store_allocate(store, sizeof *known)))
                return (struct patterns){ 0 };
        for (size_t i = 0; i < count; i++)
                all.items[i] =
                        i < spares.count ? reserve_next_pattern(&spares, i) : found.items[i - spares.count];
        patterns_sort(&all);
        *known = (struct state){ .patterns = all.items, .count = (uint32_t)all.count };
        store_add(store, spares.items, 0, known);
        return all;
}

/* The state that the latest bytes reach from the root. */
static struct state *enter(struct automaton *automaton)
{
        const struct entrance *entrance = automaton->entrance;

        if (!entrance_may_open(entrance, automaton->latest))
                return &automaton->root;
        struct patterns found = entrance_find(entrance, automaton->latest, entrance->size);
        struct reserve spares = entrance_find_spares(entrance, automaton->latest, entrance->size, SIZE_MAX);
        if (spares.count)
                found = join_spares(automaton, found, spares);
        if (!found.count)
                return &automaton->root;

        struct state *state = store_find(&automaton->states, found.items, 0);
        if (state)
                return state;
        if (!(state = make_state(automaton, found.items, found.count, entrance->size)))
                return &automaton->root;
        state->fallback = &automaton->root;
        store_add(&automaton->states, found.items, 0, state);
        return state;
}

/* Turns a chain of new states, linked from the shallowest, into fallbacks that lead to `known`. */
static struct state *link_fallbacks(struct state *chain, struct state *known)
{
        while (chain) {
                struct state *deeper = chain->fallback;

                chain->fallback = known;
                chain->open = MAX(chain->open, known->open);
                chain->matched = MAX(chain->matched, known->matched);
                chain->framed = MAX(chain->framed, known->framed);
                chain->ends_token |= known->ends_token;
                known = chain;
                chain = deeper;
        }
        return known;
}

static struct state *follow(struct automaton *automaton)
{
        struct state *chain = NULL, *known = NULL;
        char byte = (char)automaton->latest;

        for (struct state *state = automaton->state;
             state->depth && !(known = known_child(automaton, state, byte)); state = state->fallback) {
                struct state *child = make_child(automaton, state, byte);

                if (child) {
                        child->fallback = chain;
                        chain = child;
                }
        }
        return link_fallbacks(chain, known ? known : enter(automaton));
}

/* What the current state needs is not counted against the limits, or it could be made again and again. */
static void start_afresh(struct automaton *automaton)
{
        automaton->work += automaton->states.used;
        bool drops_crowds =
                automaton->crowds.used > automaton->crowds.limit &&
                automaton->work / WORK_PER_CROWD > automaton->crowds.used + automaton->crowds.shared;
        size_t depth = automaton->state->depth;
        window latest = automaton->latest;
        unsigned waiting = automaton->waiting;
        char text[LONGEST_PATTERN];

        if (depth)
                memcpy(text, pattern_text(automaton->state->patterns), depth);
        arena_release(&automaton->states.arena);
        automaton->states = (struct store){ 0 };
        if (drops_crowds) {
                arena_release(&automaton->crowds.arena);
                automaton->crowds = (struct store){ 0 };
                automaton->work = 0;
        }
        automaton_forget(automaton);
        for (size_t i = 0; i < depth; i++) {
                automaton->latest = automaton->latest << CHAR_BIT | (unsigned char)text[i];
                if (i + 1 >= automaton->entrance->size)
                        automaton->state = follow(automaton);
        }
        automaton->latest = latest;
        automaton->waiting = waiting;
        automaton->states.limit = 2 * automaton->states.used + MIN(ROOM_FOR_STATES, automaton->allowance);
        if (drops_crowds)
                automaton->crowds.limit = automaton->crowds.used + automaton->allowance;
        explicit_bzero(text, depth);
}

struct state *automaton_follow(struct automaton *automaton)
{
        if (is_exhausted(automaton))
                return &automaton->root;
        if (automaton->states.used > automaton->states.limit)
                start_afresh(automaton);
        return follow(automaton);
}

/* The longest suffix of at most `depth` bytes that a pattern starts with, for a depth before the entrance. */
static struct state find_waiting(const struct automaton *automaton, unsigned depth)
{
        /* A spare needs no real pattern here: holding.c asks only whether it is an encoded form. */
        static const struct pattern any_spare = { .size = HEAD_SIZE,
                                                  .form = FORM_FIRST_ENCODED,
                                                  .goes_on = true };

        for (; depth; depth--) {
                struct patterns found = entrance_find(automaton->entrance, automaton->latest, depth);

                if (found.count)
                        return (struct state){ .patterns = found.items,
                                               .count = (uint32_t)found.count,
                                               .depth = (uint16_t)depth };
                if (entrance_find_spares(automaton->entrance, automaton->latest, depth, 1).count)
                        return (struct state){ .patterns = &any_spare, .count = 1, .depth = (uint16_t)depth };
        }
        return (struct state){ 0 };
}

void automaton_settle(struct automaton *automaton)
{
        if (!automaton->state->open)
                automaton->waiting = find_waiting(automaton, automaton->waiting).depth;
}

bool automaton_next_open(const struct automaton *automaton, struct state *suffix)
{
        const struct state *next = suffix->depth ? suffix->fallback : automaton->state;

        while (next && next->open && next->open < next->depth)
                next = next->fallback;
        if (next && next->open)
                *suffix = *next;
        else
                *suffix = find_waiting(automaton, suffix->depth ? MIN(automaton->waiting, suffix->depth - 1U)
                                                                : automaton->waiting);
        return suffix->depth;
}
