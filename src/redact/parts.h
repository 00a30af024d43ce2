/* The pieces of a secret that are worth hiding on their own. */
#pragma once

#include "base/arena.h"

enum {
        SHORTEST_PART = 6,
};

typedef LIST(struct bytes) part_list;

/* Adds `secret`, which must last, then its parts, and theirs. */
void parts_collect(struct arena *arena, struct bytes secret, part_list *parts);
