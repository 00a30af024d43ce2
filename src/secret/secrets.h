/* The library's own access to bound secrets. Every function takes NULL as "none". */
#pragma once

#include "base/error.h"
#include "base/scoped.h"
#include "base/text.h"

DEFINE_SCOPED(cloche_secrets *, cloche_secrets_free)

enum {
        /* A shorter one may stand in any text by chance. */
        SHORTEST_DISTINCT_SECRET = 8,
};

struct secret {
        const char *name;
        struct bytes value; /* followed by a NUL */
        const char *file;   /* the canonical path of the regular file that gave it, or NULL */
};

/* In the order of binding. */
const struct secret *secrets_at(const cloche_secrets *secrets, size_t index);
const struct secret *secrets_find(const cloche_secrets *secrets, const char *name);

/* Checks the form of NAME[=SOURCE] without reading the source, and gives the name. */
int secret_binding_name(const char *binding, struct bytes *name, cloche_error *error);
