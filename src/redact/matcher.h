/* The inside of a matcher, for the files of this folder. Other folders use redact.h. */
#pragma once

#include "redact/ends.h"
#include "redact/entrance.h"
#include "redact/redact.h"
#include "redact/sieve.h"

struct matcher {
        struct parts parts;
        size_t secret_count, secrets_size; /* what its memory is measured by */
        size_t allowance;                  /* for each store of each view of a stream */
        struct buffer patterns;            /* the storage of the entrances' patterns */
        struct reserve reserve;
        struct escapes_memo *memo;
        struct entrance entrances[VIEW_COUNT];
        struct ends ends;
        struct sieve sieve;
        struct pending_bits pending; /* while the filters are built */
};

/* As matcher_of. With `spares_all`, each part that can goes into the reserve, however much room there is. */
int matcher_build(struct matcher_sources sources, bool spares_all, struct matcher **matcher,
                  cloche_error *error);
