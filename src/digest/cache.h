/* The digests of files that have not changed. Safe from many threads; a NULL cache remembers nothing. */
#pragma once

#include <sys/stat.h>

#include "digest/digest.h"

struct file_version {
        uint64_t device, inode, size, modified, changed;
};

/* A thread's promise to hash a file, which others who need the same one wait for. */
struct cache_claim {
        struct digest_cache *cache; /* NULL if there is nothing to remember */
        struct file_version version;
        struct cache_claim *next;
};

/* Gives the digest, or else a claim to settle. Ask before reading the file. */
bool cache_recall(struct digest_cache *cache, const struct stat *status, struct digest *digest,
                  struct cache_claim *claim);

/* `digest` is NULL if there is none to remember. */
void cache_settle(struct cache_claim *claim, const struct digest *digest);

/* Whether the next write is sure to change `status`. Only then is a digest remembered. */
bool cache_may_trust(const struct stat *status);
