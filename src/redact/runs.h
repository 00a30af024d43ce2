/* The stretches of a stream that are to be hidden and have not been passed on yet, in order. */
#pragma once

#include <sys/param.h>

#include "redact/queue.h"

struct run {
        uint64_t start, end;
};

/* NULL if there is none. */
static inline const struct run *runs_first(const struct queue *runs)
{
        struct bytes all = queue_bytes(runs);

        return all.size ? (const struct run *)all.data : NULL;
}

/* Merges `run` with those that it touches. None may end after it. */
static inline void runs_add(struct queue *runs, struct run run)
{
        while (runs_first(runs)) {
                const struct run *last = (const struct run *)(runs->buffer.data + runs->buffer.size) - 1;

                if (last->end < run.start)
                        break;
                run.start = MIN(run.start, last->start);
                runs->buffer.size -= sizeof run;
        }
        buffer_append(&runs->buffer, &run, sizeof run);
}
