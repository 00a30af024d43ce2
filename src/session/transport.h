/* Moves lines to and from a worker without blocking, while its own output keeps flowing. */
#pragma once

#include "base/buffer.h"
#include "launch/events.h"
#include "launch/widening.h"

struct transport {
        cloche_worker *worker;
        int requests, answers;
        struct events events; /* of the worker, the two pipes and the timer */
        int timer;
        uint64_t deadline;

        struct bytes unsent;
        struct buffer received;
        struct widening widening; /* of the pipe for answers */
        bool awaits_answer, awaits_room;
        bool is_refused;     /* the worker took no more of the request */
        bool is_hung_up;     /* only the worker's end is still awaited */
        bool worker_stopped; /* in the last step */
};

#define NO_TRANSPORT         \
        ((struct transport){ \
                .requests = -1, .answers = -1, .events.epoll = -1, .timer = -1, .deadline = NEVER })

enum transport_state {
        TRANSPORT_FAILED = -1, /* with the error set */
        TRANSPORT_PENDING,
        TRANSPORT_ANSWERED, /* `received` has the line, with its line end */
        TRANSPORT_LATE,
        TRANSPORT_CLOSED, /* the worker has ended, or has closed a descriptor */
        TRANSPORT_OVERLONG,
        TRANSPORT_UNASKED, /* it wrote when no answer was due */
};

/* Once it has its worker. */
int transport_open(struct transport *transport, cloche_error *error);

/* Frees the worker too. */
void transport_release(struct transport *transport);

/* When a step starts to say TRANSPORT_LATE: after `delay`, or never if that is 0. */
int transport_set_timeout(struct transport *transport, uint64_t delay, cloche_error *error);

/* Begins to send a line, which must last until it is answered. */
int transport_send(struct transport *transport, struct bytes line, cloche_error *error);

/* The worker sees the end of its requests. */
void transport_end_requests(struct transport *transport);

/* From now on the pipes are ignored, and TRANSPORT_CLOSED means that the worker has ended. */
void transport_hang_up(struct transport *transport);

/* Waits up to `timeout_ms` for something to happen, and handles it. */
enum transport_state transport_step(struct transport *transport, int timeout_ms, cloche_error *error);
