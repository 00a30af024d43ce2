/* The stretches of a stream that are to be hidden and have not been passed on yet, in order. */
#pragma once

#include <sys/param.h>

#include "redact/queue.h"

struct run {
        uint64_t start, end;
};

/* NULL if there is none. */
static inline struct run *runs_first(const struct queue *runs)
{
        struct bytes all = queue_bytes(runs);

        return all.size ? (struct run *)all.data : NULL;
}

static inline struct run *runs_last(const struct queue *runs)
{
        return runs_first(runs) ? (struct run *)(runs->buffer.data + runs->buffer.size) - 1 : NULL;
}

/* Merges `run` with those that it touches. Few start after its end. */
static inline void runs_add(struct queue *runs, struct run run)
{
        struct run *last = runs_last(runs);

        if (last && last->start <= run.start && run.start <= last->end) {
                last->end = MAX(last->end, run.end);
                return;
        }
        buffer_append(&runs->buffer, &run, sizeof run);

        struct run *first = runs_first(runs), *end = runs_last(runs), *later = end, *merged;
        if (runs->buffer.exhausted || !first || !end)
                return;
        while (later > first && later[-1].start > run.end)
                later--;
        for (merged = later; merged > first && merged[-1].end >= run.start; merged--)
                run = (struct run){ MIN(run.start, merged[-1].start), MAX(run.end, merged[-1].end) };
        memmove(merged + 1, later, (size_t)(end - later) * sizeof run);
        *merged = run;
        runs->buffer.size -= (size_t)(later - merged) * sizeof run;
}
