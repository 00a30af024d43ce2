/* The reserve holds "spares": the patterns for which there is no room, as with a secret of many thousand
 * lines. A spare is only the numbers of its part and its form, and takes a sixth of the space. Its head is
 * written out whenever it is looked at. */
#pragma once

#include "redact/patterns.h"

enum {
        MOST_SPARE_PARTS = 1 << 25,
};

struct spare {
        uint32_t part : 25, form : 7;
};

struct reserve {
        struct spare *items;
        size_t count;
        const struct part *parts;
};

static inline struct spare spare_of(const struct pattern *pattern)
{
        return (struct spare){ pattern->part % MOST_SPARE_PARTS, pattern->form & 0x7f };
}

struct pattern reserve_pattern(const struct reserve *reserve, size_t index);

/* The same, for a caller that goes through them in order. */
struct pattern reserve_next_pattern(const struct reserve *reserve, size_t index);

/* By their heads. */
int reserve_sort(struct reserve reserve, cloche_error *error);

/* How many have heads that sort before `start`. */
size_t reserve_count_below(const struct reserve *reserve, struct bytes start);

/* Those whose heads begin with `start`, but not more than `most`. */
struct reserve reserve_find(const struct reserve *reserve, struct bytes start, size_t most);
