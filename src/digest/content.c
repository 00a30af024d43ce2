#include "digest/content.h"

#include <fcntl.h>
#include <sys/param.h>

#include "base/scoped.h"
#include "digest/cache.h"

struct digest digest_finish(struct sha256_ctx *state)
{
        uint8_t raw[SHA256_DIGEST_SIZE];
        struct digest digest;

        sha256_digest(state, sizeof raw, raw);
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

static int hash_to_end(int fd, off_t expected, char *scratch, struct sha256_ctx *state, off_t *total)
{
        for (;;) {
                ssize_t size = read(fd, scratch, CONTENT_SCRATCH_SIZE);

                if (size < 0 && errno == EINTR)
                        continue;
                if (size <= 0)
                        return (int)size;
                sha256_update(state, (size_t)size, (const uint8_t *)scratch);
                *total += size;
                /* Saves small files a second read. */
                if (size < CONTENT_SCRATCH_SIZE && *total == expected)
                        return 0;
        }
}

int content_digest(int fd, const struct stat *status, struct digest_cache *cache, char *scratch,
                   struct digest *digest)
{
        struct sha256_ctx state;
        off_t total = 0;

        if (cache_recall(cache, status, digest))
                return 0;

        bool may_remember = cache && cache_may_trust(status);
        sha256_init(&state);
        int result = hash_to_end(fd, status->st_size, scratch, &state, &total);
        explicit_bzero(scratch, (size_t)MIN(total, CONTENT_SCRATCH_SIZE));
        TRY(result);
        *digest = digest_finish(&state);
        /* Files in /proc and /sys state a wrong size, and change without a trace. */
        if (may_remember && total == status->st_size)
                cache_remember(cache, status, digest);
        return 0;
}
