/* The digests of files that have not changed. Safe from many threads; a NULL cache remembers nothing. */
#pragma once

#include <sys/stat.h>

#include "digest/digest.h"

bool cache_recall(struct digest_cache *cache, const struct stat *status, struct digest *digest);

/* Whether the next write is sure to change `status`. Ask before reading the file. */
bool cache_may_trust(const struct stat *status);

void cache_remember(struct digest_cache *cache, const struct stat *status, const struct digest *digest);
