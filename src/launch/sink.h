/* Where output goes. Writing never waits for a reader, and leaves the flags of the caller's open file alone,
 * which other processes share. What does not fit is kept, and the sink is busy until that has gone out. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "launch/events.h"

struct destination {
        int fd;           /* borrowed, or -1 */
        cloche_sink call; /* is used if there is no descriptor; may be NULL */
        void *context;
};

struct sink {
        struct destination to;
        mode_t type; /* of the descriptor, as S_IFMT gives it; else 0 */
        dev_t device;
        ino_t inode;

        enum {
                SINK_DIRECT, /* there is no reader to wait for: a callback, a file, /dev/null */
                SINK_NOWAIT, /* writes what fits, and gets an event when there is room */
                SINK_THREAD, /* writes may block, as on another user's terminal, so a thread makes them */
        } method;
        struct events events; /* one number */
        int wakeup;           /* is watched: a copy of the descriptor, or what the thread signals */
        int reopened;         /* the same stream as an open file of our own, which does not block; or -1 */
        int sentinel;         /* a copy of a pipe, which is watched for its reader's end; or -1 */
        bool is_full;
        struct buffer pending;
        size_t sent; /* of that */

        struct {
                bool runs;
                pthread_t id;
                struct buffer load;
                int failure; /* an errno, or 0 */
        } thread;
};

void sink_init(struct sink *sink, struct destination to);

/* Drops what has not gone out, and leaves the sink as it was at first. */
void sink_release(struct sink *sink);

bool sink_is_same(const struct sink *a, const struct sink *b);
bool sink_is_busy(const struct sink *sink);

/* For a caller that has nothing to write, and so would not get EPIPE. */
bool sink_has_lost_reader(const struct sink *sink);

/* Waits until sink_resume may get further. False at the deadline. */
bool sink_await(const struct sink *sink, uint64_t deadline);

/* The rest return -1 with errno set if they fail, and never raise SIGPIPE. */

/* From then on, an event also comes when nobody can ever read it again. */
int sink_watch_reader(struct sink *sink);

int sink_write(struct sink *sink, const void *data, size_t size);

/* From a pipe that holds `size` bytes into a pipe that is not busy, without a copy. Returns how many fitted.
 */
ssize_t sink_splice(struct sink *sink, int source, size_t size);

/* On the sink's event. */
int sink_resume(struct sink *sink);
