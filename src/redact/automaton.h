/* An Aho-Corasick automaton over sorted patterns, whose states are made when a stream first reaches them.
 * When they have used up their memory, all are dropped but for those that the current one needs. */
#pragma once

#include "redact/patterns.h"

/* Stands for the first `depth` bytes of its patterns. */
struct state {
        const struct pattern *patterns;
        struct state *fallback; /* its longest proper suffix that is a state */
        struct state *child;    /* the first that was made; the table has the others */
        uint32_t count;
        uint16_t depth;
        uint16_t open;    /* the size of the longest suffix that more bytes could make a match */
        uint16_t matched; /* the size of the longest match that ends here */
        uint16_t framed;  /* the same for FORM_FRAMED, whose first and last byte show */
        bool ends_token;
        char child_byte;
};

struct transition {
        uint64_t key; /* a state's address and a byte */
        struct state *next;
};

struct automaton {
        struct arena arena;
        size_t used, allowance, limit; /* of the arena */
        const struct part *parts;
        struct state root, *state;
        struct state **first; /* from the root, by byte */
        /* Once states have been dropped: by two first bytes, how many patterns sort before them. */
        uint32_t *pairs;
        struct transition *table;
        size_t table_count, table_size;
};

void automaton_start(struct automaton *automaton, struct patterns patterns, size_t allowance);
void automaton_release(struct automaton *automaton);

/* Whether a pattern starts with a byte from `low` to `high`. */
bool automaton_may_start(const struct automaton *automaton, int low, int high);

/* Running out of memory is remembered in the arena. */
struct state *automaton_follow(struct automaton *automaton, char byte);

static inline const struct state *automaton_step(struct automaton *automaton, char byte)
{
        struct state *state = automaton->state, *next = state->child_byte == byte ? state->child : NULL;

        if (!state->depth && automaton->first)
                next = automaton->first[(unsigned char)byte];
        return automaton->state = next ? next : automaton_follow(automaton, byte);
}

static inline void automaton_forget(struct automaton *automaton)
{
        automaton->state = &automaton->root;
}
