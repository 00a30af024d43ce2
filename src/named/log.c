#include "named/log.h"

#include <sys/param.h>

int log_write(void *context, const void *data, size_t size)
{
        struct log *log = context;
        size_t done = MIN(size, log->limit - log->ring.size);

        if (done)
                TRY(buffer_sink(&log->ring, data, done));
        log->end += done;
        while (log->limit && done < size) {
                size_t place = log->end % log->limit, piece = MIN(size - done, log->limit - place);

                memcpy(log->ring.data + place, (const char *)data + done, piece);
                log->end += piece;
                done += piece;
        }
        return 0;
}

struct bytes log_read(const struct log *log, uint64_t position)
{
        if (position == log->end)
                return (struct bytes){ 0 };

        size_t place = position % log->limit;
        return (struct bytes){ log->ring.data + place, MIN(log->end - position, log->limit - place) };
}
