/* One direction of a tunnel. Between plain sockets the bytes go through a pipe, and so are never copied. */
#pragma once

#include "relay/stream.h"

struct flow {
        struct pipe *pipe; /* only while it holds bytes, so that an idle tunnel has none */
        size_t held;
};

/* Gives whether it has moved anything. What a deaf `to` would get is dropped. */
bool flow_advance(struct flow *flow, struct stream *from, struct stream *to);

/* Whether `from` has ended, and `to` has been given all of it. */
bool flow_is_done(const struct flow *flow, const struct stream *from, const struct stream *to);

void flow_release(struct flow *flow);
