#include "redact/automaton.h"

#include <sys/param.h>

#include "redact/states.h"

enum {
        /* Crowds are dropped only after other states of so many times their size were made. That work pays
         * for making them again. */
        WORK_PER_CROWD = 4,
        /* Few enough to stay in the processor's cache. */
        ROOM_FOR_STATES = 512 * 1024,
        /* Each byte may make a state for each fallback. With more of them, the states are worth keeping. */
        LONGEST_CHEAP_CHAIN = 8,
};

void automaton_start(struct automaton *automaton, const struct entrance *entrance, size_t allowance)
{
        *automaton = (struct automaton){ .entrance = entrance->size ? entrance : NULL,
                                         .state = &automaton->root,
                                         .allowance = allowance,
                                         .room = MIN(ROOM_FOR_STATES, allowance) };
}

void automaton_release(struct automaton *automaton)
{
        arena_release(&automaton->states.arena);
        arena_release(&automaton->texts.arena);
        arena_release(&automaton->crowds.arena);
}

int automaton_check(const struct automaton *automaton, cloche_error *error)
{
        return automaton_is_exhausted(automaton) ? fail_memory(error) : 0;
}

static struct state *known_child(const struct automaton *automaton, const struct state *parent, char byte)
{
        if (parent->child_byte == byte)
                return parent->child;
        return parent->has_more_children ? store_find(&automaton->states, parent, (unsigned char)byte) : NULL;
}

static struct state *make_child(struct automaton *automaton, struct state *parent, char byte)
{
        struct state *child = make_next_state(automaton, parent);

        if (child && parent->child) {
                store_add(&automaton->states, parent, (unsigned char)byte, child);
                parent->has_more_children = true;
        } else if (child) {
                parent->child = child;
                parent->child_byte = byte;
        }
        return child;
}

/* The state that the latest bytes reach from the root. */
static struct state *enter(struct automaton *automaton)
{
        const struct entrance *entrance = automaton->entrance;

        if (!entrance_may_open(entrance, automaton->latest))
                return &automaton->root;
        struct patterns found = entrance_find(entrance, automaton->latest, entrance->size);
        struct reserve spares = entrance_find_spares(entrance, automaton->latest, entrance->size, SIZE_MAX);
        const void *key = spares.count ? (void *)spares.items : found.items;
        if (!spares.count && !found.count)
                return &automaton->root;

        struct state *state = store_find(&automaton->states, key, 0);
        if (state)
                return state;
        if (!(state = make_first_state(automaton, found, spares)))
                return &automaton->root;
        state->fallback = &automaton->root;
        store_add(&automaton->states, key, 0, state);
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

static void drop_other_states(struct automaton *automaton)
{
        struct store kept = { 0 };
        struct state **link = &automaton->state;

        for (struct state *copy; (*link)->depth; link = &copy->fallback) {
                if (!(copy = store_allocate(&kept, sizeof *copy))) {
                        automaton_forget(automaton);
                        break;
                }
                *copy = **link;
                copy->child = NULL;
                copy->has_more_children = false;
                *link = copy;
        }
        kept.needed = kept.used;
        if (kept.used > LONGEST_CHEAP_CHAIN * sizeof(struct state))
                automaton->room = automaton->allowance;
        automaton->work += automaton->states.used;
        arena_release(&automaton->states.arena);
        automaton->states = kept;
}

static struct state *follow_within_room(struct automaton *automaton)
{
        if (store_exceeds(&automaton->states, automaton->room))
                drop_other_states(automaton);
        return automaton_is_exhausted(automaton) ? &automaton->root : follow(automaton);
}

static bool should_drop_crowds(const struct automaton *automaton)
{
        return store_exceeds(&automaton->crowds, automaton->allowance) &&
               automaton->work / WORK_PER_CROWD > automaton->crowds.used + automaton->crowds.work;
}

/* The texts that the current state needs are written anew by following its bytes again. */
static void start_afresh(struct automaton *automaton)
{
        automaton->work += automaton->texts.used;
        bool drops_crowds = should_drop_crowds(automaton);
        size_t depth = automaton->state->depth;
        window latest = automaton->latest;
        unsigned waiting = automaton->waiting;
        char text[LONGEST_PATTERN];

        for (size_t i = 0; i < depth; i++)
                text[i] = pattern_byte(automaton->state->patterns, i);
        automaton_forget(automaton);
        drop_other_states(automaton);
        arena_release(&automaton->texts.arena);
        automaton->texts = (struct store){ 0 };
        if (drops_crowds) {
                arena_release(&automaton->crowds.arena);
                automaton->crowds = (struct store){ 0 };
                automaton->work = 0;
        }
        for (size_t i = 0; i < depth; i++) {
                automaton->latest = automaton->latest << CHAR_BIT | (unsigned char)text[i];
                if (i + 1 >= automaton->entrance->size)
                        automaton->state = follow_within_room(automaton);
        }
        automaton->latest = latest;
        automaton->waiting = waiting;
        automaton->texts.needed = automaton->texts.used;
        if (drops_crowds)
                automaton->crowds.needed = automaton->crowds.used;
        explicit_bzero(text, depth);
}

struct state *automaton_follow(struct automaton *automaton)
{
        if (!automaton_is_exhausted(automaton) &&
            (store_exceeds(&automaton->texts, automaton->room) || should_drop_crowds(automaton)))
                start_afresh(automaton);
        return follow_within_room(automaton);
}

/* The longest suffix of at most `depth` bytes that a pattern starts with, for a depth before the entrance. */
static struct state find_waiting(const struct automaton *automaton, unsigned depth)
{
        /* A spare needs no real pattern here: holding.c asks only about short plain forms and whole secrets,
         * and those have patterns. */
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
