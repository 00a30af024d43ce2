/* Feeds a worker from the caller's descriptor. The worker never holds that descriptor, since it could write
 * to it through /dev/stdin. What the worker leaves unread of a pipe or a file is still there for the
 * caller. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "launch/events.h"
#include "launch/terminal.h"
#include "launch/widening.h"

enum {
        INPUT_READY,
        INPUT_TIMER,
        INPUT_EVENT_COUNT,
};

struct input {
        enum {
                INPUT_NONE,
                INPUT_PIPE, /* lent with tee(), and taken out of the source once the worker has read it */
                INPUT_FILE, /* read at an offset of our own */
                INPUT_STREAM,
                INPUT_MEMORY,
        } kind;
        struct events events;
        int source;
        int sink;    /* towards the worker; -1 once its input has ended */
        int far_end; /* the worker's end, to see how much it has not read */
        int null, timer;
        struct terminal *terminal; /* if that is the sink */
        bool from_terminal, source_ended;
        bool yields_keyboard; /* to a later program of a pipeline, such as a pager, that reads single keys */
        size_t line_size;
        size_t lent;
        uint64_t delay;
        off_t offset, taken;
        struct buffer pending, memory;
        struct widening widening;
};

#define NO_INPUT                                    \
        ((struct input){ .events = { .epoll = -1 }, \
                         .source = -1,              \
                         .sink = -1,                \
                         .far_end = -1,             \
                         .null = -1,                \
                         .timer = -1 })

/* If `source` is -1, the input is a copy of `text`. Without a terminal, gives the worker's descriptor, which
 * stays the input's; -1 is /dev/null. */
int input_open(struct input *input, int source, struct bytes text, struct terminal *terminal, int *worker_end,
               cloche_error *error);

int input_start(struct input *input, struct events events, cloche_error *error);
int input_move(struct input *input, bool by_timer, cloche_error *error);

/* Whether the caller may still send more, and so may be waiting for an answer. */
bool input_is_open(const struct input *input);

/* Takes from the source exactly what the worker has read. */
void input_close(struct input *input);
