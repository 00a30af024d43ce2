/* A pattern is one form of one part. Only its head is written out until a stream matches all of that, so a
 * long part costs no more time or memory than a short one. */
#pragma once

#include "redact/forms.h"
#include "redact/parts.h"

enum {
        HEAD_SIZE = 16,
        TAIL_SIZE = 8,
        /* No form has more than six bytes for one. */
        LONGEST_PATTERN = 6 * LONGEST_PART,
};

/* Up to HEAD_SIZE bytes, with the latest in the lowest bits. */
__extension__ typedef unsigned __int128 window;

struct pattern {
        union {
                char head[HEAD_SIZE]; /* filled up with zeros */
                /* A longer text. All but its last bytes may be shared with patterns that start alike. */
                struct {
                        const char *trunk;
                        char tail[TAIL_SIZE];
                };
        };
        uint32_t part;
        uint16_t size;
        uint8_t form;
        uint8_t goes_on : 1;   /* beyond its text */
        uint8_t beginning : 7; /* unless 0, this many bytes are a match already, and so is each further one */
};

struct patterns {
        struct pattern *items;
        size_t count;
        const struct part *parts;
};

static inline char pattern_byte(const struct pattern *pattern, size_t at)
{
        if (pattern->size <= HEAD_SIZE)
                return pattern->head[at];
        return *(at + TAIL_SIZE < pattern->size ? &pattern->trunk[at]
                                                : &pattern->tail[at + TAIL_SIZE - pattern->size]);
}

static inline unsigned pattern_shortest_match(const struct pattern *pattern)
{
        return pattern->beginning && pattern->beginning < pattern->size ? pattern->beginning : pattern->size;
}

static inline void patterns_swap(struct pattern *a, struct pattern *b)
{
        struct pattern first = *a;

        *a = *b;
        *b = first;
}

/* One that no ordinary order of the input favours. */
static inline size_t any_index(size_t count)
{
        return ((count + 1) * 0x9e3779b97f4a7c15 >> 32) % count;
}

/* Writes out the first `size` bytes, at least a head's. `room` has one more, and holds a longer text. */
void pattern_write(struct pattern *pattern, const struct part *parts, char *room, size_t size);

/* The same, but no further than a tail beyond where it parts from `trunk`, which must last. */
void pattern_write_along(struct pattern *pattern, const struct part *parts, char *room, struct bytes trunk);

void pattern_write_head(struct pattern *pattern, const struct part *parts);

/* Gives the numbers of its forms, and returns how many they are. */
size_t forms_of_part(const struct part *part, struct escapes_memo *memo, uint8_t forms[MOST_FORMS]);

/* Makes one for each form of a part, and returns their number. */
size_t patterns_of_part(struct pattern patterns[MOST_FORMS], const struct part *parts, uint32_t part,
                        struct escapes_memo *memo);

/* The longer ones must have the same trunk. */
void patterns_order(struct pattern *items, size_t count);

/* Also drops duplicates. */
void patterns_sort(struct patterns *patterns);
