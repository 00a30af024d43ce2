/* A pattern is one form of one part. Only its head is written out until a stream matches all of that, so a
 * long part costs no more time or memory than a short one. */
#pragma once

#include "redact/forms.h"
#include "redact/parts.h"

enum {
        HEAD_SIZE = 16,
        /* No form has more than six bytes for one. */
        LONGEST_PATTERN = 6 * LONGEST_PART,
};

struct pattern {
        union {
                char head[HEAD_SIZE]; /* filled up with zeros */
                const char *longer_text;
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

static inline const char *pattern_text(const struct pattern *pattern)
{
        return pattern->size > HEAD_SIZE ? pattern->longer_text : pattern->head;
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

/* Writes out the first `size` bytes, at least a head's. `room` has one more, and holds a longer text. */
void pattern_write(struct pattern *pattern, const struct part *parts, char *room, size_t size);

void pattern_write_head(struct pattern *pattern, const struct part *parts);

void patterns_order(struct pattern *items, size_t count);

/* Also drops duplicates. */
void patterns_sort(struct patterns *patterns);
