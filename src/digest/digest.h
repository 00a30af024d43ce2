/* SHA-256 of bytes, files and trees. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct digest {
        char hex[65];
};

/* Remembers the digests of unchanged files, for a caller that asks about the same ones many times. */
struct digest_cache;

/* NULL when memory runs out. */
struct digest_cache *digest_cache_new(void);
void digest_cache_free(struct digest_cache *cache);

struct digest digest_bytes(struct bytes data);

/* A regular file's plain SHA-256, or a directory's tree hash. A link at `path` itself is followed; links
 * inside a tree are hashed as text. `cache` may be NULL. */
int digest_path(const char *path, struct digest_cache *cache, struct digest *digest, cloche_error *error);
