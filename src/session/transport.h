/* Moves lines to and from a worker, while its own output keeps flowing. */
#pragma once

#include "base/buffer.h"
#include "launch/widening.h"

struct transport {
        cloche_worker *worker;
        int requests, answers;
        struct widening widening; /* of the pipe for answers */
        struct buffer received;
        void (*after_poll)(cloche_worker *worker); /* for job control; may be NULL */
};

enum transport_state {
        TRANSPORT_FAILED = -1, /* with the error set */
        TRANSPORT_READY,
        TRANSPORT_LATE,
        TRANSPORT_CLOSED, /* the worker has ended, or has closed a descriptor */
        TRANSPORT_OVERLONG,
        TRANSPORT_UNASKED, /* it wrote when no answer was due */
};

/* Sends a whole line, and leaves the answer in `received`, with its line end. */
enum transport_state transport_exchange(struct transport *transport, struct bytes line, uint64_t deadline,
                                        cloche_error *error);

/* With no request under way, waits until `fd` (-1 for none) is readable. */
enum transport_state transport_idle(struct transport *transport, int fd, uint64_t deadline,
                                    cloche_error *error);

/* Whether the worker has ended by the deadline. */
bool transport_await_end(struct transport *transport, uint64_t deadline);
