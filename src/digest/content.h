/* SHA-256 of what a file holds. */
#pragma once

#include <nettle/nettle-meta.h>
#include <nettle/sha2.h>
#include <sys/stat.h>

#include "digest/digest.h"

enum {
        CONTENT_SCRATCH_SIZE = 64 * 1024,
};

/* Writes the whole digest. */
void hash_finish(const struct nettle_hash *algorithm, void *state, uint8_t *raw);

struct digest digest_finish(struct sha256_ctx *state);

/* Opens what was just seen to be a regular file. If something else has taken its place, this neither blocks
 * nor succeeds. Returns the descriptor, or -1 with errno set. */
int content_open(int directory, const char *name, int flags, struct stat *status);

#define WHOLE_FILE INT64_MAX

/* Hashes up to `limit` bytes. Reads through `scratch`, and wipes it again. Returns 0, or -1 with errno set.
 */
int content_digest(int fd, const struct stat *status, off_t limit, struct digest_cache *cache, char *scratch,
                   struct digest *digest);
