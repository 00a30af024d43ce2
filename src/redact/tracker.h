/* Follows a stream byte by byte in each view. It alone decides what is a match; the sieve only spares it
 * work. */
#pragma once

#include "redact/automaton.h"
#include "redact/cells.h"
#include "redact/dump.h"
#include "redact/matcher.h"
#include "redact/runs.h"

enum {
        /* So much of a pattern may show for the sake of someone who waits for it. */
        HARMLESS_PREFIX = 3,
};

/* Where in the stream the latest bytes of a view stand. */
struct trail {
        uint64_t *places; /* a ring of positions, doubled; odd after a doubtful line break */
        uint64_t count, capacity;
};

/* A stretch of the stream that equals a part of a long secret, as it was given or in hex or base64. */
struct echo {
        struct bytes secret;
        size_t bit;              /* of the secret, with which the stream should go on */
        const struct form *form; /* NULL if it is not encoded */
        size_t column;           /* the digits since an encoder's line break */
        uint64_t start, end;
        bool has_ended;
        bool is_ahead; /* the tracker has been spared its end */
};

struct tracker {
        const struct parts *parts;
        const struct ends *ends;
        struct automaton automata[VIEW_COUNT];
        struct trail trails[VIEW_COUNT];
        struct queue runs;
        uint64_t position, match_end;
        bool exhausted;
        struct echo echo;
        struct buffer echoed; /* the echo's last bytes, which earlier writes may have brought */

        /* The write that is being scanned: the end of a token is followed backwards only within it. */
        struct bytes write;
        uint64_t write_start;

        enum colour_state colour;
        size_t gap;             /* bytes since the last visible one */
        uint64_t text_end;      /* after the last byte that is no part of a line break */
        uint64_t line_end;      /* after the last line feed */
        uint64_t line_text_end; /* the text_end before that */

        /* For VIEW_UNWRAPPED: */
        size_t digits;     /* of base64, in a row */
        size_t hex_digits; /* likewise */
        bool may_wrap;     /* a line break here is taken for an encoder's */
        bool after_break, after_doubtful_break;

        /* For VIEW_NAMED: */
        uint64_t word_start;
        size_t word_size;
        char separator; /* that stands for all since the last word, or 0 within one */

        /* For the views that decode: */
        struct dump dump;
        struct hex_list list;
        struct cells cells;
        bool hides_column; /* a match ends in this row */
};

void tracker_start(struct tracker *tracker, const struct matcher *matcher);
void tracker_release(struct tracker *tracker);
int tracker_check(const struct tracker *tracker, cloche_error *error);

/* Takes the next `size` bytes of the write. */
void tracker_feed(struct tracker *tracker, size_t size);
void tracker_end_stream(struct tracker *tracker);

/* Finds out what must be held back at the end of a write. */
void tracker_settle(struct tracker *tracker);

/* Passes over `text`, which is not empty and in which no match starts, and forgets what came before. Colour
 * must not go on after it.
 */
void tracker_skip(struct tracker *tracker, struct bytes text);

/* Goes on at `position`, and forgets what came before. */
void tracker_restart(struct tracker *tracker, uint64_t position);

/* No unfinished match starts before this place. */
uint64_t tracker_earliest(const struct tracker *tracker);

static inline uint64_t *trail_place(const struct trail *trail, uint64_t back)
{
        return &trail->places[(trail->count - back) & (trail->capacity - 1)];
}

/* Where hiding starts for the last `size` bytes of a view. Any line may end in the first digits of some
 * encoding, and holding back "y\n" of "ready\n" would stall its reader. So unless the line looks wrapped, a
 * harmless prefix before its break is left to show. */
static inline uint64_t hiding_start(const struct trail *trail, uint32_t size)
{
        for (uint32_t shown = MIN(HARMLESS_PREFIX, size - 1); shown; shown--)
                if (*trail_place(trail, size - shown) % 2)
                        return *trail_place(trail, size - shown) / 2;
        return *trail_place(trail, size) / 2;
}
