/* Follows a stream byte by byte in each view. It alone decides what is a match; the sieve only spares it
 * work. */
#pragma once

#include "redact/automaton.h"
#include "redact/runs.h"

/* Where in the stream the latest bytes of a view stand. */
struct trail {
        uint64_t *places; /* a ring of positions, doubled; odd after a doubtful line break */
        uint64_t count, capacity;
};

struct tracker {
        struct automaton automata[VIEW_COUNT];
        struct trail trails[VIEW_COUNT];
        struct queue runs;
        uint64_t position, match_end;
        enum colour_state colour;
        size_t gap;        /* bytes since the last visible one */
        size_t digits;     /* of base64, in a row */
        size_t hex_digits; /* likewise */
        bool may_wrap;     /* a line break here is taken for an encoder's */
        bool after_break, after_doubtful_break, exhausted;
};

void tracker_start(struct tracker *tracker, const struct patterns views[VIEW_COUNT]);
void tracker_release(struct tracker *tracker);
int tracker_check(const struct tracker *tracker, cloche_error *error);

void tracker_feed(struct tracker *tracker, struct bytes text);

/* Passes over `text`, which is not empty and in which no match starts, and forgets what came before. Colour
 * must not go on after it.
 */
void tracker_skip(struct tracker *tracker, struct bytes text);

/* Where the earliest unfinished match starts; the position if there is none. */
uint64_t tracker_earliest(const struct tracker *tracker);

/* Before this, no more will be hidden. */
uint64_t tracker_settled(const struct tracker *tracker);

bool tracker_may_echo(const struct tracker *tracker);
