#include "relay/flow.h"

#include <fcntl.h>

#include "base/file.h"

enum {
        /* Large pipes count against the user's quota, which is 64 of them. */
        MOST_LARGE_PIPES = 4,
};

struct pipe {
        int ends[2];
        bool is_large;
};

static struct pipe *spare;
static size_t large_count;

static struct pipe *borrow_pipe(void)
{
        if (spare)
                return take(spare);

        scoped_free struct pipe *pipe = calloc(1, sizeof *pipe);
        return pipe && pipe2(pipe->ends, O_CLOEXEC) == 0 ? take(pipe) : NULL;
}

void flow_release(struct flow *flow)
{
        scoped_free struct pipe *pipe = take(flow->pipe);

        if (!spare && !flow->held)
                spare = take(pipe);
        flow->held = 0;
        if (!pipe)
                return;
        large_count -= pipe->is_large;
        close(pipe->ends[0]);
        close(pipe->ends[1]);
}

static bool empty_pipe(struct flow *flow, struct stream *to)
{
        size_t sent = 0;

        if (to->watch.writable && !to->watch.deaf)
                sent = stream_note_write(to, splice(flow->pipe->ends[0], NULL, to->watch.fd, NULL, flow->held,
                                                    SPLICE_F_NONBLOCK));
        flow->held -= sent;
        if (to->watch.deaf)
                to->dropped += flow->held;
        if (to->watch.deaf || !flow->held)
                flow_release(flow);
        return sent || to->watch.deaf;
}

static bool fill_pipe(struct flow *flow, struct stream *from, struct stream *to)
{
        struct pipe *pipe = flow->pipe;

        flow->held = stream_note_read(
                from, splice(from->watch.fd, NULL, pipe->ends[1], NULL, MIB, SPLICE_F_NONBLOCK));
        if (!flow->held) {
                flow_release(flow);
                return false;
        }
        if (flow->held >= WINDOW && !pipe->is_large && large_count < MOST_LARGE_PIPES) {
                fcntl(pipe->ends[0], F_SETPIPE_SZ, (int)MIB);
                pipe->is_large = true;
                large_count++;
        }
        empty_pipe(flow, to);
        return true;
}

static bool take_more(struct flow *flow, struct stream *from, struct stream *to)
{
        bool can_splice = !from->tls && !to->tls && !from->unread.size && !to->watch.deaf;

        if (can_splice && (!from->watch.readable || from->ended || !to->watch.writable) &&
            !from->watch.hung_up)
                return false;
        if (can_splice && !from->ended && (flow->pipe = borrow_pipe()))
                return fill_pipe(flow, from, to);

        struct bytes bytes = stream_read(from);
        buffer_append(&to->output, bytes.data, bytes.size);
        stream_flush(to);
        return bytes.size;
}

bool flow_is_done(const struct flow *flow, const struct stream *from, const struct stream *to)
{
        return from->ended && !from->unread.size && !flow->held && !stream_backlog(to);
}

bool flow_advance(struct flow *flow, struct stream *from, struct stream *to)
{
        bool moved = stream_backlog(to) ? stream_flush(to)
                     : flow->held       ? empty_pipe(flow, to)
                                        : take_more(flow, from, to);

        if (!moved && flow_is_done(flow, from, to) && !from->broken)
                stream_shut(to);
        return moved;
}
