#include "digest/cache.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

#include "base/clock.h"

enum {
        /* Past this count, only files that take long to hash are worth their memory. */
        CROWDED = 32 * 1024,
        WORTHWHILE_SIZE = 256 * 1024,
};

struct digest_cache {
        pthread_mutex_t lock;
        void *entries; /* a tsearch() tree */
        size_t count;
};

struct file_version {
        uint64_t device, inode, size, modified, changed;
};

struct known_file {
        struct file_version version;
        struct digest digest;
};

static uint64_t nanoseconds(struct timespec time)
{
        return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static struct file_version version_of(const struct stat *status)
{
        return (struct file_version){ status->st_dev, status->st_ino, (uint64_t)status->st_size,
                                      nanoseconds(status->st_mtim), nanoseconds(status->st_ctim) };
}

static int compare_versions(const void *a, const void *b)
{
        return memcmp(a, b, sizeof(struct file_version));
}

struct digest_cache *digest_cache_new(void)
{
        struct digest_cache *cache = malloc(sizeof *cache);

        if (cache)
                *cache = (struct digest_cache){ .lock = PTHREAD_MUTEX_INITIALIZER };
        return cache;
}

void digest_cache_free(struct digest_cache *cache)
{
        if (cache)
                tdestroy(cache->entries, free);
        free(cache);
}

bool cache_recall(struct digest_cache *cache, const struct stat *status, struct digest *digest)
{
        struct file_version version = version_of(status);

        if (!cache)
                return false;
        pthread_mutex_lock(&cache->lock);
        const struct known_file *const *found = tfind(&version, &cache->entries, compare_versions);
        if (found)
                *digest = (*found)->digest;
        pthread_mutex_unlock(&cache->lock);
        return found;
}

bool cache_may_trust(const struct stat *status)
{
        /* Two writes within one tick of the file system's clock leave the same times. That clock is the
         * kernel's coarse one, or counts whole seconds, or pairs of them. */
        uint64_t tick = status->st_ctim.tv_nsec ? 0 : 2 * SECOND;
        struct timespec now;

        clock_gettime(CLOCK_REALTIME_COARSE, &now);
        return nanoseconds(status->st_ctim) + tick < nanoseconds(now);
}

void cache_remember(struct digest_cache *cache, const struct stat *status, const struct digest *digest)
{
        struct known_file *entry = cache ? malloc(sizeof *entry) : NULL, **kept = NULL;

        if (!entry)
                return;
        *entry = (struct known_file){ version_of(status), *digest };
        pthread_mutex_lock(&cache->lock);
        if (cache->count < CROWDED || status->st_size >= WORTHWHILE_SIZE)
                kept = tsearch(entry, &cache->entries, compare_versions);
        if (kept && *kept == entry)
                cache->count++;
        else
                free(entry);
        pthread_mutex_unlock(&cache->lock);
}
