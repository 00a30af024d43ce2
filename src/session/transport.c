#include "session/transport.h"

#include <poll.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/sigpipe.h"
#include "session/framing.h"

enum {
        READ_SIZE = 64 * 1024,
};

static void poll_worker(const struct transport *transport, int timeout_ms)
{
        /* A failure stays with the worker, for whoever waits for its end. */
        cloche_poll(transport->worker, timeout_ms, NULL);
        if (transport->after_poll)
                transport->after_poll(transport->worker);
}

/* Appends what is there, which may be nothing. */
static enum transport_state receive(struct transport *transport, cloche_error *error)
{
        char *room = buffer_reserve(&transport->received, READ_SIZE);

        if (!room)
                return fail_memory(error);
        ssize_t size = read(transport->answers, room, READ_SIZE);
        if (size < 0 && errno != EAGAIN && errno != EINTR)
                return fail_errno(error, "cannot read the worker's answer");
        if (size > 0)
                buffer_commit(&transport->received, (size_t)size);
        if (size == READ_SIZE)
                widening_count(&transport->widening, READ_SIZE, transport->answers, -1);
        return size == 0 || (size < 0 && cloche_worker_result(transport->worker)) ? TRANSPORT_CLOSED
                                                                                  : TRANSPORT_READY;
}

/* Waits until something was received or `other` is ready. */
static enum transport_state await(struct transport *transport, struct pollfd *other, uint64_t deadline,
                                  cloche_error *error)
{
        while (!cloche_worker_result(transport->worker)) {
                struct pollfd watched[] = { { transport->answers, POLLIN, 0 },
                                            { cloche_worker_fd(transport->worker), POLLIN, 0 },
                                            *other };
                int timeout_ms = milliseconds_until(deadline);

                if (poll(watched, COUNT(watched), timeout_ms) < 0 && errno != EINTR)
                        return fail_errno(error, "cannot wait for the worker");
                if (watched[1].revents)
                        poll_worker(transport, 0);
                if (watched[0].revents)
                        break;
                if ((other->revents = watched[2].revents))
                        return TRANSPORT_READY;
                if (timeout_ms == 0)
                        return TRANSPORT_LATE;
        }
        return receive(transport, error);
}

static enum transport_state await_in_silence(struct transport *transport, struct pollfd other,
                                             uint64_t deadline, cloche_error *error)
{
        enum transport_state state = await(transport, &other, deadline, error);

        return state == TRANSPORT_READY && transport->received.size ? TRANSPORT_UNASKED : state;
}

static ssize_t write_some(int fd, struct bytes data)
{
        scoped(sigpipe_release) struct sigpipe_hold hold = sigpipe_hold();

        return write(fd, data.data, data.size);
}

static enum transport_state send_line(struct transport *transport, struct bytes line, uint64_t deadline,
                                      cloche_error *error)
{
        for (;;) {
                ssize_t size = write_some(transport->requests, line);

                if (size < 0 && errno == EPIPE)
                        return TRANSPORT_CLOSED;
                if (size < 0 && errno != EAGAIN && errno != EINTR)
                        return fail_errno(error, "cannot send the request");
                if (size > 0)
                        line = (struct bytes){ line.data + size, line.size - (size_t)size };
                if (!line.size)
                        return TRANSPORT_READY;

                enum transport_state state = await_in_silence(
                        transport, (struct pollfd){ transport->requests, POLLOUT, 0 }, deadline, error);
                if (state != TRANSPORT_READY)
                        return state;
        }
}

static bool holds_unread(int pipe)
{
        int size;

        return ioctl(pipe, FIONREAD, &size) < 0 || size > 0;
}

static enum transport_state receive_line(struct transport *transport, uint64_t deadline, cloche_error *error)
{
        const struct buffer *received = &transport->received;
        /* The writing end of a pipe reports an error once nobody can read it. */
        struct pollfd requests = { .fd = transport->requests };
        const char *end = NULL;

        while (!end && received->size <= LONGEST_LINE) {
                size_t before = received->size;
                enum transport_state state = await(transport, &requests, deadline, error);

                if (state != TRANSPORT_READY)
                        return state;
                /* A worker that has read its request may still answer it. */
                if (requests.revents && holds_unread(transport->requests))
                        return TRANSPORT_CLOSED;
                if (requests.revents)
                        requests = (struct pollfd){ .fd = -1 };
                end = memchr(buffer_bytes(received).data + before, '\n', received->size - before);
        }
        if (!end || end > received->data + LONGEST_LINE)
                return TRANSPORT_OVERLONG;
        return end + 1 == received->data + received->size ? TRANSPORT_READY : TRANSPORT_UNASKED;
}

enum transport_state transport_exchange(struct transport *transport, struct bytes line, uint64_t deadline,
                                        cloche_error *error)
{
        buffer_drop(&transport->received, transport->received.size);
        if (transport->requests < 0)
                return TRANSPORT_CLOSED;

        enum transport_state state = send_line(transport, line, deadline, error);
        return state == TRANSPORT_READY ? receive_line(transport, deadline, error) : state;
}

enum transport_state transport_idle(struct transport *transport, int fd, uint64_t deadline,
                                    cloche_error *error)
{
        buffer_drop(&transport->received, transport->received.size);
        return await_in_silence(transport, (struct pollfd){ fd, POLLIN, 0 }, deadline, error);
}

bool transport_await_end(struct transport *transport, uint64_t deadline)
{
        while (!cloche_worker_result(transport->worker) && clock_now() < deadline)
                poll_worker(transport, milliseconds_until(deadline));
        return cloche_worker_result(transport->worker);
}
