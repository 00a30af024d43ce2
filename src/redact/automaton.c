#include "redact/automaton.h"

#include <limits.h>
#include <sys/param.h>

#include "base/buffer.h"

enum {
        GROWTH = 4,
};

void automaton_start(struct automaton *automaton, struct patterns patterns)
{
        *automaton =
                (struct automaton){ .root = { .patterns = patterns.items, .count = (uint32_t)patterns.count },
                                    .state = &automaton->root };
}

void automaton_release(struct automaton *automaton)
{
        arena_release(&automaton->arena);
}

/* How many of the state's patterns end there or go on with a smaller byte. */
static uint32_t count_below(const struct state *state, int byte)
{
        uint32_t low = 0, high = state->count;

        while (low < high) {
                uint32_t middle = low + (high - low) / 2;
                const struct pattern *pattern = &state->patterns[middle];

                if (pattern->size == state->depth || (unsigned char)pattern->text[state->depth] < byte)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low;
}

/* Gives the state its own patterns, with more of their text. */
static void write_further(struct arena *arena, struct state *state)
{
        struct patterns longer = { arena_allocate(arena, state->count * sizeof *longer.items), state->count };
        scoped_buffer struct buffer scratch = { 0 };
        size_t size = GROWTH * (size_t)state->depth;
        char *room = buffer_reserve(&scratch, size + 1);

        if (!longer.items || !room) {
                arena->exhausted = true;
                state->count = 0;
                return;
        }
        buffer_commit(&scratch, size + 1);
        for (size_t i = 0; i < longer.count; i++) {
                struct pattern *pattern = &longer.items[i];

                *pattern = state->patterns[i];
                pattern_write(pattern, room, size);
                pattern->text = arena_copy(arena, (struct bytes){ room, pattern->size });
        }
        if (arena->exhausted)
                longer.count = 0;
        patterns_sort(&longer);
        state->patterns = longer.items;
        state->count = (uint32_t)longer.count;
}

static struct state *find_child(const struct automaton *automaton, const struct state *state, char byte)
{
        struct state *child = state->depth ? state->child : automaton->first[(unsigned char)byte];

        while (child && child->depth && child->byte != byte)
                child = child->sibling;
        return child;
}

/* NULL if no pattern goes on so. The child lacks its fallback, and what follows from that. */
static struct state *make_child(struct automaton *automaton, struct state *parent, char byte)
{
        uint32_t first = count_below(parent, (unsigned char)byte);

        if (first == parent->count || parent->patterns[first].text[parent->depth] != byte)
                return NULL;
        struct state *child = arena_allocate(&automaton->arena, sizeof *child);
        if (!child)
                return NULL;
        *child = (struct state){ .patterns = parent->patterns + first,
                                 .count = count_below(parent, (unsigned char)byte + 1) - first,
                                 .depth = parent->depth + 1,
                                 .byte = byte };
        const struct pattern *last = &child->patterns[child->count - 1];
        if (child->patterns->size == child->depth && !child->patterns->goes_on)
                child->matched = child->depth;
        if (last->size > child->depth || last->goes_on)
                child->open = child->depth;
        if (last->size == child->depth && last->goes_on)
                write_further(&automaton->arena, child);
        if (parent->depth) {
                child->sibling = parent->child;
                parent->child = child;
        } else {
                automaton->first[(unsigned char)byte] = child;
        }
        return child;
}

/* Turns a chain of new states, linked from the shallowest, into fallbacks that lead to `known`. */
static struct state *link_fallbacks(struct state *chain, struct state *known)
{
        while (chain) {
                struct state *deeper = chain->fallback;

                chain->fallback = known;
                chain->matched = MAX(chain->matched, known->matched);
                chain->open = MAX(chain->open, known->open);
                known = chain;
                chain = deeper;
        }
        return known;
}

struct state *automaton_follow(struct automaton *automaton, struct state *state, char byte)
{
        struct state *chain = NULL;

        if (!automaton->first)
                automaton->first =
                        arena_allocate(&automaton->arena, (UCHAR_MAX + 1) * sizeof(struct state *));
        if (automaton->arena.exhausted)
                return &automaton->root;
        for (; state; state = state->fallback) {
                struct state *child = find_child(automaton, state, byte);

                if (child)
                        return link_fallbacks(chain, child);
                child = make_child(automaton, state, byte);
                if (child) {
                        child->fallback = chain;
                        chain = child;
                } else if (!state->depth) {
                        automaton->first[(unsigned char)byte] = state;
                }
        }
        return link_fallbacks(chain, &automaton->root);
}
