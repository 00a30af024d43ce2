/* The last bytes of what runs in a sandbox's background. They are redacted before they come here. */
#pragma once

#include "base/buffer.h"

struct log {
        uint64_t limit;
        uint64_t end;       /* how many bytes it has ever taken */
        struct buffer ring; /* grows to the limit, and is then written over */
};

/* A cloche_sink. */
int log_write(void *log, const void *data, size_t size);

/* The position of the oldest byte that it still has. */
static inline uint64_t log_start(const struct log *log)
{
        return log->end - log->ring.size;
}

/* Some of the bytes from `position` on, which is not before the start; none at the end. */
struct bytes log_read(const struct log *log, uint64_t position);
