/* Makes an automaton's states: finds their patterns, writes those out as far as is needed, and sees which
 * match. A new state still lacks its fallback, and the fields that are derived from that. Both calls give
 * NULL if no match starts so, or if memory ran out. */
#pragma once

#include "redact/automaton.h"

/* For the latest bytes, as many as the entrance takes. */
struct state *make_first_state(struct automaton *automaton);

/* For the latest byte. */
struct state *make_next_state(struct automaton *automaton, const struct state *parent);

static inline size_t state_size(const struct state *state)
{
        return sizeof *state + state->reading_count * sizeof(struct reading);
}

static inline bool automaton_is_exhausted(const struct automaton *automaton)
{
        return automaton->states.arena.exhausted || automaton->texts.arena.exhausted ||
               automaton->crowds.arena.exhausted || reader_is_exhausted(&automaton->reader);
}
