/* How a process of Cloche's own stays small while it waits. Never for a host of the library. */
#pragma once

#include "base/clock.h"

/* When a process that has just worked counts as resting. */
static inline uint64_t rest_from_now(void)
{
        return clock_now() + SECOND;
}

/* Once `rest` has come, gives back free memory and the pages of the program's code, which return when they
 * are needed. Returns when to call it again: NEVER until `rest` is set anew. */
uint64_t shrink_when_due(uint64_t *rest);
