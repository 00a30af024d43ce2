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
        /* In the store, no byte has this number. */
        DOOR = UCHAR_MAX + 1,
};

/* Where some bytes lead from the root. It is stored under their hash. */
struct door {
        window start;
        struct state *state;
};

void automaton_start(struct automaton *automaton, const struct entrance *entrance, enum view view,
                     size_t allowance)
{
        *automaton = (struct automaton){ .entrance = entrance->size ? entrance : NULL,
                                         .state = &automaton->root,
                                         .reader = { .reserve = entrance->reserve, .view = view },
                                         .allowance = allowance,
                                         .room = MIN(ROOM_FOR_STATES, allowance) };
}

void automaton_release(struct automaton *automaton)
{
        arena_release(&automaton->states.arena);
        arena_release(&automaton->texts.arena);
        arena_release(&automaton->crowds.arena);
        reader_release(&automaton->reader);
}

int automaton_check(const struct automaton *automaton, cloche_error *error)
{
        return automaton_is_exhausted(automaton) ? fail_memory(error) : 0;
}

static struct state *known_child(const struct automaton *automaton, const struct state *parent, char byte)
{
        if (parent->child_byte == byte)
                return parent->child;
        return parent->has_more_children
                       ? store_find(&automaton->states, (uintptr_t)parent, (unsigned char)byte)
                       : NULL;
}

static struct state *make_child(struct automaton *automaton, struct state *parent, char byte)
{
        struct state *child = make_next_state(automaton, parent);

        if (child && parent->child) {
                store_add(&automaton->states, (uintptr_t)parent, (unsigned char)byte, child);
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
        const window start = automaton->latest & entrance->mask;
        const uint64_t key = entrance_hash(entrance, start);
        struct door *door = store_find(&automaton->states, key, DOOR);
        if (door && door->start == start)
                return door->state;

        struct state *state = make_first_state(automaton);
        if (!state || !(door = store_allocate(&automaton->states, sizeof *door)))
                return &automaton->root;
        state->fallback = &automaton->root;
        *door = (struct door){ start, state };
        store_add(&automaton->states, key, DOOR, door);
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
        const bool is_exhausted = automaton->states.arena.exhausted;
        struct store kept = { 0 };
        struct state **link = &automaton->state;
        size_t length = 0;

        for (struct state *copy; (*link)->depth; link = &copy->fallback, length++) {
                if (!(copy = store_allocate(&kept, state_size(*link)))) {
                        automaton_forget(automaton);
                        break;
                }
                memcpy(copy, *link, state_size(*link));
                copy->child = NULL;
                copy->has_more_children = false;
                *link = copy;
        }
        kept.needed = kept.used;
        if (length > LONGEST_CHEAP_CHAIN)
                automaton->room = automaton->allowance;
        automaton->work += automaton->states.used;
        arena_release(&automaton->states.arena);
        kept.arena.exhausted |= is_exhausted;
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

static void drop_texts(struct automaton *automaton, bool drops_crowds)
{
        arena_release(&automaton->texts.arena);
        automaton->texts = (struct store){ 0 };
        if (drops_crowds) {
                arena_release(&automaton->crowds.arena);
                automaton->crowds = (struct store){ 0 };
                automaton->work = 0;
        }
}

/* Gives the state for `text`, and leaves the latest bytes as they are. */
static struct state *follow_again(struct automaton *automaton, struct bytes text)
{
        const window latest = automaton->latest;

        automaton->state = &automaton->root;
        for (size_t i = 0; i < text.size; i++) {
                automaton->latest = automaton->latest << CHAR_BIT | (unsigned char)text.data[i];
                if (i + 1 >= automaton->entrance->size)
                        automaton->state = follow_within_room(automaton);
        }
        automaton->latest = latest;
        return automaton->state;
}

/* The texts that the current states need are written anew, by following the bytes of the deepest that has
 * patterns. Any deeper one has only readings, which need no texts. */
static void start_afresh(struct automaton *automaton)
{
        automaton->work += automaton->texts.used + automaton->states.used;
        const bool drops_crowds = should_drop_crowds(automaton);
        struct store old = automaton->states;
        struct state *deepest = automaton->state, **link = &deepest;
        char text[LONGEST_PATTERN];

        while ((*link)->depth && !(*link)->count)
                link = &(*link)->fallback;
        const size_t depth = (*link)->depth;
        for (size_t i = 0; i < depth; i++)
                text[i] = pattern_byte((*link)->patterns, i);
        automaton->states = (struct store){ 0 };
        drop_texts(automaton, drops_crowds);
        *link = follow_again(automaton, (struct bytes){ text, depth });
        automaton->state = deepest;
        if (link != &deepest)
                drop_other_states(automaton);
        arena_release(&old.arena);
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
        const struct entrance *entrance = automaton->entrance;

        for (; depth; depth--) {
                if (!entrance_may_start(entrance, automaton->latest, depth))
                        continue;
                const struct patterns found = entrance_find(entrance, automaton->latest, depth);
                const size_t spare_size =
                        entrance->reserve ? reader_peek(&automaton->reader, automaton->latest, depth) : 0;
                if (found.count || spare_size)
                        return (struct state){ .patterns = found.items,
                                               .count = (uint32_t)found.count,
                                               .depth = (uint16_t)depth,
                                               .spare_size = (uint16_t)spare_size };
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
