/* An Aho-Corasick automaton over sorted patterns. Its states are made when a stream first reaches them. When
 * they have used up their memory, all are dropped except the current state and its fallbacks.
 *
 * The first few bytes of a match have no states, because among many patterns every byte of any text would
 * make several. The automaton keeps the latest bytes instead, and looks them up in the entrance
 * (entrance.h). */
#pragma once

#include <limits.h>

#include "redact/entrance.h"
#include "redact/readings.h"
#include "redact/store.h"

/* Stands for the first `depth` bytes of its patterns, and of the forms that its readings find in the reserve.
 * It may have only one of the two. */
struct state {
        const struct pattern *patterns;
        struct state *fallback;        /* its longest proper suffix that is a state */
        struct state *child;           /* the first that was made; the store has the others */
        uint32_t count, reading_count; /* the readings follow the state in memory */
        uint16_t spare_size; /* unless 0, a part in the reserve may still match, and has this size or more */
        uint16_t depth;
        uint16_t open;    /* the size of the longest suffix that is a state and may still become a match */
        uint16_t matched; /* the size of the longest match that ends here */
        uint16_t framed;  /* the same for FORM_FRAMED, whose first and last byte show */
        bool ends_token;
        char child_byte;
        bool has_more_children;
};

struct automaton {
        const struct entrance *entrance; /* NULL if there are no patterns */
        struct state root, *state;
        window latest;
        unsigned waiting;       /* so many of the latest bytes may be on their way to the entrance */
        size_t allowance, room; /* for the crowds, and for each of the other stores */
        uint64_t work;          /* the size of the states that were made since the crowds were dropped */
        struct reader reader;
        struct store states;
        struct store texts; /* the copies of patterns that are written out further */
        /* "crowds" are states with many patterns, kept because they are costly to make again. The other
         * stores may point into this one, and so are emptied with it. */
        struct store crowds;
};

void automaton_start(struct automaton *automaton, const struct entrance *entrance, enum view view,
                     size_t allowance);
void automaton_release(struct automaton *automaton);
int automaton_check(const struct automaton *automaton, cloche_error *error);

/* The slow part of a step, for the latest byte. */
struct state *automaton_follow(struct automaton *automaton);

static inline const struct state *automaton_step(struct automaton *automaton, char byte)
{
        struct state *state = automaton->state;

        automaton->latest = automaton->latest << CHAR_BIT | (unsigned char)byte;
        if (state->depth) {
                state = state->child && state->child_byte == byte ? state->child
                                                                  : automaton_follow(automaton);
        } else if (automaton->waiting + 1 == automaton->entrance->size &&
                   entrance_may_open(automaton->entrance, automaton->latest)) {
                state = automaton_follow(automaton);
        }
        automaton->waiting += automaton->waiting + 1 < automaton->entrance->size;
        return automaton->state = state;
}

static inline void automaton_forget(struct automaton *automaton)
{
        automaton->state = &automaton->root;
        automaton->waiting = 0;
}

/* The size of the longest suffix that more bytes could make a match. It may be too large until the automaton
 * has been settled. */
static inline unsigned automaton_open(const struct automaton *automaton)
{
        return automaton->state->open ? automaton->state->open : automaton->waiting;
}

void automaton_settle(struct automaton *automaton);

/* Goes through the suffixes that more bytes could make a match, from the longest. `suffix` starts as zeros.
 */
bool automaton_next_open(const struct automaton *automaton, struct state *suffix);
