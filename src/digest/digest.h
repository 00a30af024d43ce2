/* SHA-256 of bytes, files and trees. */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"

struct digest {
        char hex[65];
};

/* Remembers the digests of unchanged files, for a caller that asks about the same ones many times. */
struct digest_cache;

/* NULL when memory runs out. */
struct digest_cache *digest_cache_new(void);
void digest_cache_free(struct digest_cache *cache);

/* Makes all hashing with this cache fail soon, now and later; a small file is still hashed. Safe from any
 * thread or signal handler. */
void digest_cache_cancel(struct digest_cache *cache);
bool digest_cache_is_cancelled(const struct digest_cache *cache);

struct digest digest_bytes(struct bytes data);

/* A regular file's plain SHA-256, or a directory's tree hash. A link at `path` itself is followed; links
 * inside a tree are hashed as text. `cache` may be NULL. */
int digest_path(const char *path, struct digest_cache *cache, struct digest *digest, cloche_error *error);

/* Of no more than the first `size` bytes of a regular file. */
int digest_file_start(const char *path, off_t size, struct digest_cache *cache, struct digest *digest,
                      cloche_error *error);

struct file_number {
        dev_t device;
        ino_t inode;
};

typedef LIST(struct file_number) file_list;

bool is_blanked(const file_list *blanked, const struct stat *status);

/* As digest_path, but the `blanked` files count as empty inside a tree. */
int digest_path_blanking(const char *path, const file_list *blanked, struct digest_cache *cache,
                         struct digest *digest, cloche_error *error);
