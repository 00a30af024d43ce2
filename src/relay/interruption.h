/* A server that refuses an upload answers while the worker is still sending. A worker that reads such an
 * **interruption** and leaves has given the rest up, which is no loss. A tunnel cannot read the answer, so it
 * goes by when the server spoke. */
#pragma once

#include "relay/stream.h"

struct interruption {
        uint64_t said;      /* all that was meant for the worker so far */
        uint64_t offset;    /* of the interruption in that */
        uint64_t began;     /* 0 unless the last thing that the server said was one */
        bool was_last_word; /* the server has ended its output with it */
};

/* Call it after each step of a connection. `upstream` may be NULL. */
void interruption_follow(struct interruption *interruption, const struct stream *worker,
                         const struct stream *upstream);

/* `read` is how many bytes the worker has read from its socket. */
bool interruption_was_heard(const struct interruption *interruption, uint64_t read);
