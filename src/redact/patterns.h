/* A pattern is one form of one part. Only its start is written out until a stream matches all of that, so a
 * long secret costs no more time or memory than a short one. */
#pragma once

#include "base/arena.h"
#include "redact/forms.h"

struct pattern {
        const char *text;
        const struct bytes *part;
        const struct form *form;
        uint32_t size;
        bool goes_on; /* beyond `text` */
};

struct patterns {
        struct pattern *items;
        size_t count;
};

/* Writes out the first `size` bytes; `room` has one more. */
void pattern_write(struct pattern *pattern, char *room, size_t size);

/* Also drops duplicates. */
void patterns_sort(struct patterns *patterns);
