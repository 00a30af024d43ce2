#pragma once

#include "redact/redact.h"
#include "redact/sieve.h"

struct matcher {
        struct arena arena;
        struct buffer lists[VIEW_COUNT]; /* the storage of `views` */
        struct patterns views[VIEW_COUNT];
        struct sieve sieve;
};
