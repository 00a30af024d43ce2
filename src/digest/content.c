#include "digest/content.h"

#include <fcntl.h>
#include <nettle/version.h>
#include <sys/param.h>

#include "base/scoped.h"
#include "digest/cache.h"

enum {
        /* A few milliseconds of work, which is finished also after cancelling. */
        SMALL_FILE_SIZE = 4 * 1024 * 1024,
};

void hash_finish(const struct nettle_hash *algorithm, void *state, uint8_t *raw)
{
#if NETTLE_VERSION_MAJOR >= 4
        algorithm->digest(state, raw);
#else
        algorithm->digest(state, algorithm->digest_size, raw);
#endif
}

struct digest digest_finish(struct sha256_ctx *state)
{
        uint8_t raw[SHA256_DIGEST_SIZE];
        struct digest digest;

        hash_finish(&nettle_sha256, state, raw);
        text_hex(raw, sizeof raw, digest.hex);
        return digest;
}

struct digest digest_bytes(struct bytes data)
{
        struct sha256_ctx state;

        sha256_init(&state);
        if (data.size)
                sha256_update(&state, data.size, (const uint8_t *)data.data);
        return digest_finish(&state);
}

int content_open(int directory, const char *name, int flags, struct stat *status)
{
        scoped_fd int fd = openat(directory, name, flags | O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

        if (fd < 0 || fstat(fd, status) < 0)
                return -1;
        if (S_ISREG(status->st_mode))
                return take_fd(&fd);
        errno = ESTALE;
        return -1;
}

struct reading {
        int fd;
        off_t expected, limit, total;
        const struct digest_cache *cache;
};

static int hash_to_end(struct reading *reading, char *scratch, struct sha256_ctx *state)
{
        for (;;) {
                if (reading->total > SMALL_FILE_SIZE && digest_cache_is_cancelled(reading->cache)) {
                        errno = ECANCELED;
                        return -1;
                }

                size_t wanted = (size_t)MIN(CONTENT_SCRATCH_SIZE, reading->limit - reading->total);
                ssize_t size = TEMP_FAILURE_RETRY(read(reading->fd, scratch, wanted));
                if (size <= 0)
                        return (int)size;
                sha256_update(state, (size_t)size, (const uint8_t *)scratch);
                reading->total += size;
                /* Saves small files a second read. */
                if (size < CONTENT_SCRATCH_SIZE && reading->total == reading->expected)
                        return 0;
        }
}

int content_digest(int fd, const struct stat *status, off_t limit, struct digest_cache *cache, char *scratch,
                   struct digest *digest)
{
        struct reading reading = { .fd = fd, .expected = status->st_size, .limit = limit, .cache = cache };
        struct cache_claim claim;
        struct sha256_ctx state;

        if (cache_recall(limit < status->st_size ? NULL : cache, status, digest, &claim))
                return 0;
        sha256_init(&state);

        const int result = hash_to_end(&reading, scratch, &state), number = errno;
        explicit_bzero(scratch, (size_t)MIN(reading.total, CONTENT_SCRATCH_SIZE));
        *digest = digest_finish(&state);
        /* Files in /proc and /sys state a wrong size, and change without a trace. */
        cache_settle(&claim, result == 0 && reading.total == status->st_size ? digest : NULL);
        errno = number;
        return result;
}
