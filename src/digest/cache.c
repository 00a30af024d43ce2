#include "digest/cache.h"

#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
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
        struct cache_claim *claims;
        pthread_cond_t settled;
        atomic_bool cancelled;
};

struct known_file {
        struct file_version version;
        struct digest digest;
};

static struct file_version version_of(const struct stat *status)
{
        return (struct file_version){ status->st_dev, status->st_ino, (uint64_t)status->st_size,
                                      timespec_ns(status->st_mtim), timespec_ns(status->st_ctim) };
}

static int compare_versions(const void *a, const void *b)
{
        return memcmp(a, b, sizeof(struct file_version));
}

struct digest_cache *digest_cache_new(void)
{
        struct digest_cache *cache = malloc(sizeof *cache);

        if (cache)
                *cache = (struct digest_cache){ .lock = PTHREAD_MUTEX_INITIALIZER,
                                                .settled = PTHREAD_COND_INITIALIZER };
        return cache;
}

void digest_cache_free(struct digest_cache *cache)
{
        if (cache)
                tdestroy(cache->entries, free);
        free(cache);
}

void digest_cache_cancel(struct digest_cache *cache)
{
        cache->cancelled = true;
}

bool digest_cache_is_cancelled(const struct digest_cache *cache)
{
        return cache && cache->cancelled;
}

bool cache_may_trust(const struct stat *status)
{
        /* Two writes within one tick of the file system's clock leave the same times. That clock is the
         * kernel's coarse one, or counts whole seconds, or pairs of them. */
        uint64_t tick = status->st_ctim.tv_nsec ? 0 : 2 * SECOND;

        return timespec_ns(status->st_ctim) + tick < read_clock(CLOCK_REALTIME_COARSE);
}

static bool is_claimed(const struct digest_cache *cache, const struct file_version *version)
{
        for (const struct cache_claim *claim = cache->claims; claim; claim = claim->next)
                if (compare_versions(&claim->version, version) == 0)
                        return true;
        return false;
}

bool cache_recall(struct digest_cache *cache, const struct stat *status, struct digest *digest,
                  struct cache_claim *claim)
{
        *claim = (struct cache_claim){ .version = version_of(status) };
        if (!cache)
                return false;
        pthread_mutex_lock(&cache->lock);
        while (is_claimed(cache, &claim->version))
                pthread_cond_wait(&cache->settled, &cache->lock);

        const struct known_file *const *found = tfind(&claim->version, &cache->entries, compare_versions);
        if (found) {
                *digest = (*found)->digest;
        } else if (cache_may_trust(status) &&
                   (cache->count < CROWDED || status->st_size >= WORTHWHILE_SIZE)) {
                claim->cache = cache;
                claim->next = cache->claims;
                cache->claims = claim;
        }
        pthread_mutex_unlock(&cache->lock);
        return found;
}

void cache_settle(struct cache_claim *claim, const struct digest *digest)
{
        struct digest_cache *cache = claim->cache;

        if (!cache)
                return;

        struct known_file *entry = digest ? malloc(sizeof *entry) : NULL;
        if (entry)
                *entry = (struct known_file){ claim->version, *digest };
        pthread_mutex_lock(&cache->lock);
        if (entry && tsearch(entry, &cache->entries, compare_versions))
                cache->count++;
        else
                free(entry);

        struct cache_claim **place = &cache->claims;
        while (*place != claim)
                place = &(*place)->next;
        *place = claim->next;
        pthread_mutex_unlock(&cache->lock);
        pthread_cond_broadcast(&cache->settled);
}
