/* The reserve holds "spares": the patterns for which there is no room, as with a secret of many thousand
 * lines. A spare is only the numbers of its part and its form, and its head is written out whenever it is
 * looked at. In an entrance it also stands for the part's other forms that start alike. */
#pragma once

#include "redact/patterns.h"

enum {
        MOST_SPARE_PARTS = 1 << 25,
        /* A head is written from the start of its form, so one that lies deeper would be slow. */
        DEEPEST_HEAD = 128,
        MOST_SAMPLES = 32,
};

/* Up to HEAD_SIZE bytes, with the latest in the lowest bits. */
__extension__ typedef unsigned __int128 window;

struct spare {
        uint32_t part : 25, form : 7;
};

struct reserve {
        struct spare *items;
        size_t count;
        const struct part *parts;
        struct escapes_memo *memo; /* which knows all their parts */
        unsigned skipped;          /* so many bytes are alike in all, and come before the heads */
};

static inline struct spare spare_of(const struct pattern *pattern)
{
        return (struct spare){ pattern->part % MOST_SPARE_PARTS, pattern->form & 0x7f };
}

struct pattern reserve_pattern(const struct reserve *reserve, size_t index);

/* Writes a spare for each form that `spares` stand for to `forms`, unless that is NULL, and returns their
 * number. `known` is the size of their entrance. */
size_t reserve_expand(const struct reserve *spares, unsigned known, struct spare *forms);

/* Picks a few that tell all about a match of `depth` bytes that the others would, and returns their number.
 */
size_t reserve_sample(const struct reserve *reserve, unsigned depth, struct spare samples[MOST_SAMPLES]);

/* Whether one spare can stand for both patterns of a part. */
static inline bool start_alike(const struct pattern *a, const struct pattern *b, unsigned known)
{
        return memcmp(a->head, b->head, known) == 0 && form_at(a->form)->view == form_at(b->form)->view;
}

/* By their heads. */
int reserve_sort(struct reserve reserve, cloche_error *error);

/* How many have heads that sort before `start`. */
size_t reserve_count_below(const struct reserve *reserve, struct bytes start);

/* Those whose heads begin with the last `size` bytes of `latest`, but not more than `most`. */
struct reserve reserve_find(const struct reserve *reserve, window latest, unsigned size, size_t most);
