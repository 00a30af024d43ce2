/* The reserve holds the "spare" parts: those whose forms there is no room for, as with a secret of many
 * thousand lines. It keeps each part once, as it is. The stream is decoded instead (readings.h). */
#pragma once

#include "redact/patterns.h"
#include "redact/spellings.h"

/* There may be several for each ten bytes of a secret, so it has no padding. */
struct __attribute__((packed)) spare {
        const char *data;
        uint16_t size;
};

struct reserve {
        /* The parts, sorted. Then, sorted too, copies without colour and carriage returns of those that have
         * any.
         */
        struct spare *items;
        uint32_t count, copies;
        uint16_t shortest;
        struct spellings spellings;
};

/* Sorts the parts that are marked as spare. Running out of memory is remembered in their arena. */
void reserve_build(struct reserve *reserve, struct parts *parts);

/* Whether the reserve finds all that this pattern of a spare part would. */
bool reserve_covers(const struct part *part, const struct pattern *pattern);
