/* Finding the name that a mistyped one was meant to be. */
#pragma once

#include "base/text.h"

struct suggestion {
        struct bytes typed;
        const char *name; /* NULL while nothing is near enough */
        size_t distance;
};

void suggestion_consider(struct suggestion *best, const char *name);
