/* Looks through what a worker wrote, before another worker reads it or anybody publishes it. */
#pragma once

#include <stdatomic.h>

#include "redact/redact.h"

struct inspection {
        const struct matcher *matcher;
        const atomic_bool *cancelled;
        const char *path;
        const char *name; /* for messages */
};

/* Refuses special files, links that do not lead to something inside, and a secret in any name or content. */
int inspect_tree(const struct inspection *inspection, cloche_error *error);
