#include "redact/automaton.h"

#include <limits.h>
#include <stdalign.h>
#include <sys/param.h>

enum {
        GROWTH = 4,
        FIRST_TABLE_SIZE = 64,
        PAIR_COUNT = (UCHAR_MAX + 1) * (UCHAR_MAX + 2) + 1,
        /* Ordinary text visits these states all the time, so even their dead ends are worth remembering. */
        DEEPEST_BUSY_STATE = 2,
};

void automaton_start(struct automaton *automaton, struct patterns patterns, size_t allowance)
{
        *automaton =
                (struct automaton){ .allowance = allowance,
                                    .limit = allowance,
                                    .parts = patterns.parts,
                                    .root = { .patterns = patterns.items, .count = (uint32_t)patterns.count },
                                    .state = &automaton->root };
}

void automaton_release(struct automaton *automaton)
{
        arena_release(&automaton->arena);
        free(automaton->pairs);
}

static void *allocate(struct automaton *automaton, size_t size)
{
        automaton->used += roundup(size, alignof(max_align_t));
        return arena_allocate(&automaton->arena, size);
}

/* How many of the state's patterns end there or go on with a smaller byte; `low` at least. */
static uint32_t count_below(const struct state *state, uint32_t low, int byte)
{
        for (uint32_t high = state->count, middle = low; low < high; middle = low + (high - low) / 2) {
                const struct pattern *pattern = &state->patterns[middle];

                if (pattern->size == state->depth ||
                    (unsigned char)pattern_text(pattern)[state->depth] < byte)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low;
}

/* `second` is -1 for a pattern of one byte. */
static size_t pair_key(char first, int second)
{
        return (size_t)(unsigned char)first * (UCHAR_MAX + 2) + (unsigned)(second + 1);
}

static uint32_t *index_pairs(const struct state *root)
{
        uint32_t *pairs = calloc(PAIR_COUNT, sizeof *pairs);

        for (uint32_t i = 0; pairs && i < root->count; i++) {
                const struct pattern *pattern = &root->patterns[i];

                pairs[pair_key(pattern->head[0], pattern->size > 1 ? (unsigned char)pattern->head[1] : -1) +
                      1]++;
        }
        for (size_t key = 1; pairs && key < PAIR_COUNT; key++)
                pairs[key] += pairs[key - 1];
        return pairs;
}

static uint32_t find_place(const struct automaton *automaton, const struct state *state, uint32_t low,
                           int byte)
{
        if (state->depth != 1 || !automaton->pairs)
                return count_below(state, low, byte);
        return automaton->pairs[pair_key(state->patterns->head[0], byte)] -
               (uint32_t)(state->patterns - automaton->root.patterns);
}

bool automaton_may_start(const struct automaton *automaton, int low, int high)
{
        return count_below(&automaton->root, 0, low) < count_below(&automaton->root, 0, high + 1);
}

/* Gives the state its own patterns, with more of their text. */
static void write_further(struct automaton *automaton, struct state *state)
{
        struct patterns longer = { allocate(automaton, state->count * sizeof *longer.items), 0,
                                   automaton->parts };
        size_t size = MIN(GROWTH * (size_t)state->depth, LONGEST_PATTERN);
        char room[LONGEST_PATTERN + 1];

        for (; longer.items && longer.count < state->count; longer.count++) {
                struct pattern *pattern = &longer.items[longer.count];

                *pattern = state->patterns[longer.count];
                pattern_write(pattern, automaton->parts, room, size);
                if (pattern->size <= HEAD_SIZE)
                        continue;
                char *text = allocate(automaton, pattern->size);
                if (!text)
                        break;
                pattern->longer_text = memcpy(text, room, pattern->size);
        }
        explicit_bzero(room, size + 1);
        patterns_sort(&longer);
        state->patterns = longer.items;
        state->count = (uint32_t)longer.count;
}

static struct transition *find_transition(const struct automaton *automaton, uint64_t key)
{
        for (uint64_t hash = key * 0x9e3779b97f4a7c15 >> 32;; hash++) {
                struct transition *transition = &automaton->table[hash & (automaton->table_size - 1)];

                if (transition->key == key || !transition->key)
                        return transition;
        }
}

static uint64_t key_of(const struct state *state, char byte)
{
        return (uint64_t)(uintptr_t)state << CHAR_BIT | (unsigned char)byte;
}

static struct state *recall(const struct automaton *automaton, const struct state *state, char byte)
{
        if (!state->depth)
                return automaton->first[(unsigned char)byte];
        if (state->child && state->child_byte == byte)
                return state->child;
        if (!automaton->table || (!state->child && state->depth > DEEPEST_BUSY_STATE))
                return NULL;
        return find_transition(automaton, key_of(state, byte))->next;
}

static bool grow_table(struct automaton *automaton)
{
        struct transition *old = automaton->table;
        size_t old_size = automaton->table_size, size = MAX(2 * old_size, FIRST_TABLE_SIZE);
        struct transition *table = allocate(automaton, size * sizeof *table);

        if (!table)
                return false;
        automaton->table = table;
        automaton->table_size = size;
        for (size_t i = 0; i < old_size; i++)
                if (old[i].key)
                        *find_transition(automaton, old[i].key) = old[i];
        return true;
}

static void remember(struct automaton *automaton, struct state *state, char byte, struct state *next)
{
        if (!state->depth) {
                automaton->first[(unsigned char)byte] = next;
        } else if (!state->child && next->depth > state->depth) {
                state->child = next;
                state->child_byte = byte;
        } else if (2 * automaton->table_count < automaton->table_size || grow_table(automaton)) {
                *find_transition(automaton, key_of(state, byte)) =
                        (struct transition){ key_of(state, byte), next };
                automaton->table_count++;
        }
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

/* NULL if no pattern goes on so. The child lacks its fallback, and what follows from that. */
static struct state *make_child(struct automaton *automaton, struct state *parent, char byte)
{
        uint32_t first = find_place(automaton, parent, 0, (unsigned char)byte);

        if (first == parent->count || pattern_text(&parent->patterns[first])[parent->depth] != byte)
                return NULL;
        struct state *child = allocate(automaton, sizeof *child);
        if (!child)
                return NULL;
        child->patterns = parent->patterns + first;
        child->count = find_place(automaton, parent, first + 1, (unsigned char)byte + 1) - first;
        child->depth = (uint16_t)(parent->depth + 1);
        find_matches(child);

        const struct pattern *last = &child->patterns[child->count - 1];
        if (last->size == child->depth && last->goes_on)
                write_further(automaton, child);
        remember(automaton, parent, byte, child);
        return child;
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

static struct state *follow(struct automaton *automaton, struct state *from, char byte)
{
        struct state *chain = NULL, *known = NULL;
        bool is_busy = from->depth <= DEEPEST_BUSY_STATE;

        if (!automaton->first)
                automaton->first = allocate(automaton, (UCHAR_MAX + 1) * sizeof(struct state *));
        if (automaton->arena.exhausted)
                return &automaton->root;
        for (struct state *state = from; state && !(known = recall(automaton, state, byte));
             state = state->fallback) {
                struct state *child = make_child(automaton, state, byte);

                if (child) {
                        child->fallback = chain;
                        chain = child;
                } else if (!state->depth) {
                        remember(automaton, state, byte, state);
                }
        }

        struct state *next = link_fallbacks(chain, known ? known : &automaton->root);
        /* Where memory has been short, dead ends would only use it up sooner. */
        if (is_busy && !automaton->pairs && !recall(automaton, from, byte))
                remember(automaton, from, byte, next);
        return next;
}

/* What the current state needs is not counted against the allowance, or it could be made again and again. */
static void start_afresh(struct automaton *automaton)
{
        struct patterns all = { (struct pattern *)automaton->root.patterns, automaton->root.count,
                                automaton->parts };
        size_t depth = automaton->state->depth;
        uint32_t *pairs = automaton->pairs ? automaton->pairs : index_pairs(&automaton->root);
        char text[LONGEST_PATTERN];

        memcpy(text, pattern_text(automaton->state->patterns), depth);
        arena_release(&automaton->arena);
        automaton_start(automaton, all, automaton->allowance);
        automaton->pairs = pairs;
        automaton->arena.exhausted = !pairs;
        for (size_t i = 0; i < depth; i++)
                automaton->state = follow(automaton, automaton->state, text[i]);
        automaton->limit += automaton->used;
        explicit_bzero(text, depth);
}

struct state *automaton_follow(struct automaton *automaton, char byte)
{
        if (automaton->used > automaton->limit && !automaton->arena.exhausted)
                start_afresh(automaton);
        return follow(automaton, automaton->state, byte);
}
