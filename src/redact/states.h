/* Makes an automaton's states: finds their patterns, writes those out as far as is needed, and sees which
 * match. A new state still lacks its fallback, and the fields that are derived from that. Both calls give
 * NULL if memory ran out. */
#pragma once

#include "redact/automaton.h"

/* For what the entrance has found. */
struct state *make_first_state(struct automaton *automaton, struct patterns found, struct reserve spares);

/* For the latest byte. NULL also if no pattern of `parent` continues with it. */
struct state *make_next_state(struct automaton *automaton, const struct state *parent);

static inline bool automaton_is_exhausted(const struct automaton *automaton)
{
        return automaton->states.arena.exhausted || automaton->texts.arena.exhausted ||
               automaton->crowds.arena.exhausted;
}
