/* Finds the ends of tokens, which are sorted from their last byte backwards. Only the shortest end of each
 * token is a pattern. After a match of that, this finds how much more of the token stands before it. */
#pragma once

#include "redact/parts.h"

struct ends {
        const struct part *parts;
        uint32_t *tokens; /* indexes of parts */
        size_t count, longest;
};

void ends_build(struct ends *ends, struct parts *parts);

/* The size of the longest end of `text` that is also the end of a token. */
size_t ends_match(const struct ends *ends, struct bytes text);
