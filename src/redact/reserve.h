/* The reserve holds the "spare" parts: those whose forms there is no room for, as with a secret of many
 * thousand lines. It keeps each part once, as it is. The stream is decoded instead (readings.h). */
#pragma once

#include "redact/patterns.h"
#include "redact/spellings.h"

struct reserve {
        /* The spare parts, sorted. Then, sorted too, copies without colour and carriage returns of those that
         * have any. */
        const struct part *items;
        uint32_t count, copies;
        uint16_t shortest;
        struct spellings spellings;
};

/* Moves the parts that are marked as spare to the end of their list, and adds the copies. Running out of
 * memory is remembered in their arena. */
void reserve_build(struct reserve *reserve, struct parts *parts);

/* Whether the reserve finds all that this pattern of a spare part would. */
bool reserve_covers(const struct part *part, const struct pattern *pattern);
