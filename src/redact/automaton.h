/* An Aho-Corasick automaton over sorted patterns, whose states are made when a stream first reaches them. */
#pragma once

#include "redact/patterns.h"

/* Stands for the first `depth` bytes of its patterns. */
struct state {
        const struct pattern *patterns;
        struct state *fallback;        /* its longest proper suffix that is a state */
        struct state *child, *sibling; /* those made so far */
        uint32_t count, depth;
        uint32_t matched; /* the size of the longest pattern that ends here */
        uint32_t open;    /* the size of the longest suffix that more bytes could make a match */
        char byte;
};

struct automaton {
        struct arena arena;
        struct state root, *state;
        struct state **first; /* from the root, by byte */
};

void automaton_start(struct automaton *automaton, struct patterns patterns);
void automaton_release(struct automaton *automaton);

/* Running out of memory is remembered in the arena. */
struct state *automaton_follow(struct automaton *automaton, struct state *state, char byte);

static inline const struct state *automaton_step(struct automaton *automaton, char byte)
{
        struct state *state = automaton->state, *next = state->child;

        if (!state->depth && automaton->first)
                next = automaton->first[(unsigned char)byte];
        else if (next && next->byte != byte)
                next = NULL;
        return automaton->state = next ? next : automaton_follow(automaton, state, byte);
}
