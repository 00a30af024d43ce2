#include "session/transport.h"

#include <sys/ioctl.h>

#include "base/sigpipe.h"
#include "launch/launch.h"
#include "session/framing.h"

enum {
        READ_SIZE = 64 * 1024,
};

enum event_source {
        SOURCE_WORKER,
        SOURCE_ANSWERS,
        SOURCE_REQUESTS,
        SOURCE_TIMER,
        SOURCE_COUNT,
};

static int fail_to_watch(cloche_error *error)
{
        return fail_errno(error, "cannot wait for the worker");
}

int transport_open(struct transport *transport, cloche_error *error)
{
        worker_take_protocol(transport->worker, &transport->requests, &transport->answers);
        if ((transport->events.epoll = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
            events_watch(transport->events, cloche_worker_fd(transport->worker), EPOLLIN, SOURCE_WORKER) < 0)
                return fail_to_watch(error);
        /* The writing end of a pipe reports an error, unasked, once nobody can read it. */
        if (transport->answers >= 0 &&
            (events_watch(transport->events, transport->answers, EPOLLIN, SOURCE_ANSWERS) < 0 ||
             events_watch(transport->events, transport->requests, 0, SOURCE_REQUESTS) < 0))
                return fail_to_watch(error);
        return 0;
}

void transport_release(struct transport *transport)
{
        cloche_worker_free(transport->worker);
        close_fd(&transport->requests);
        widening_end(&transport->widening, -1, -1);
        close_fd(&transport->answers);
        close_fd(&transport->timer);
        close_fd(&transport->events.epoll);
        buffer_release(&transport->received);
}

int transport_set_timeout(struct transport *transport, uint64_t delay, cloche_error *error)
{
        if (!delay && transport->deadline == NEVER)
                return 0;
        transport->deadline = delay ? clock_now() + delay : NEVER;
        return events_set_timer(transport->events, &transport->timer, delay, SOURCE_TIMER) < 0
                       ? fail_to_watch(error)
                       : 0;
}

static int write_some(struct transport *transport, cloche_error *error)
{
        scoped(sigpipe_release) struct sigpipe_hold hold = sigpipe_hold();
        struct bytes *unsent = &transport->unsent;
        const ssize_t size = write(transport->requests, unsent->data, unsent->size);

        if (size < 0 && errno != EAGAIN && errno != EINTR) {
                transport->is_refused = true;
                /* The timer fires at once, since no other event may come to make the descriptor readable. */
                return transport_set_timeout(transport, 1, error);
        }
        if (size > 0)
                *unsent = (struct bytes){ unsent->data + size, unsent->size - (size_t)size };
        if (transport->awaits_room == (unsent->size > 0))
                return 0;
        transport->awaits_room = unsent->size > 0;
        if (events_watch(transport->events, transport->requests, transport->awaits_room ? EPOLLOUT : 0,
                         SOURCE_REQUESTS) < 0)
                return fail_to_watch(error);
        return 0;
}

int transport_send(struct transport *transport, struct bytes line, cloche_error *error)
{
        transport->unsent = line;
        transport->awaits_answer = true;
        return write_some(transport, error);
}

void transport_end_requests(struct transport *transport)
{
        events_close(transport->events, &transport->requests);
        transport->awaits_answer = false;
}

void transport_hang_up(struct transport *transport)
{
        events_forget(transport->events, transport->requests);
        events_forget(transport->events, transport->answers);
        transport->is_hung_up = true;
}

/* Looks at what came after the first `searched` bytes. */
static enum transport_state find_answer(struct transport *transport, size_t searched)
{
        const struct buffer *received = &transport->received;
        const char *end = memchr(received->data + searched, '\n', received->size - searched);

        if (!transport->awaits_answer || transport->unsent.size)
                return TRANSPORT_UNASKED;
        if (end ? end > received->data + CLOCHE_LONGEST_LINE : received->size > CLOCHE_LONGEST_LINE)
                return TRANSPORT_OVERLONG;
        if (!end)
                return TRANSPORT_PENDING;
        transport->awaits_answer = false;
        return end + 1 == received->data + received->size ? TRANSPORT_ANSWERED : TRANSPORT_UNASKED;
}

static enum transport_state receive(struct transport *transport, cloche_error *error)
{
        char *room = buffer_reserve(&transport->received, READ_SIZE);

        if (!room)
                return fail_memory(error);
        ssize_t size = transport->answers < 0 ? 0 : read(transport->answers, room, READ_SIZE);
        if (size < 0 && errno != EAGAIN && errno != EINTR)
                return fail_errno(error, "cannot read the worker's answer");
        if (size <= 0)
                return size == 0 || cloche_worker_result(transport->worker) ? TRANSPORT_CLOSED
                                                                            : TRANSPORT_PENDING;
        buffer_commit(&transport->received, (size_t)size);
        if (size == READ_SIZE)
                widening_count(&transport->widening, READ_SIZE, transport->answers, -1);
        return find_answer(transport, transport->received.size - (size_t)size);
}

static bool holds_unread(int pipe)
{
        int size;

        return ioctl(pipe, FIONREAD, &size) < 0 || size > 0;
}

static enum transport_state tend_requests(struct transport *transport, cloche_error *error)
{
        if (transport->unsent.size) {
                TRY(write_some(transport, error));
                return transport->is_refused ? TRANSPORT_CLOSED : TRANSPORT_PENDING;
        }
        /* Nobody can read them any more. A worker that has read its request may still answer it. */
        events_forget(transport->events, transport->requests);
        return transport->awaits_answer && holds_unread(transport->requests) ? TRANSPORT_CLOSED
                                                                             : TRANSPORT_PENDING;
}

static int await_sources(const struct transport *transport, int timeout_ms, bool ready[SOURCE_COUNT],
                         cloche_error *error)
{
        struct epoll_event events[SOURCE_COUNT];
        int count = epoll_wait(transport->events.epoll, events, COUNT(events), timeout_ms);

        for (int i = 0; i < count; i++)
                ready[events[i].data.u32] = true;
        return count < 0 && errno != EINTR ? fail_to_watch(error) : 0;
}

static bool is_late(const struct transport *transport)
{
        return milliseconds_until(transport->deadline) == 0;
}

enum transport_state transport_step(struct transport *transport, int timeout_ms, cloche_error *error)
{
        enum transport_state state = TRANSPORT_PENDING;
        bool ready[SOURCE_COUNT] = { 0 };

        if (transport->is_refused && !transport->is_hung_up)
                return TRANSPORT_CLOSED;
        if (!cloche_worker_result(transport->worker))
                TRY(await_sources(transport, is_late(transport) ? 0 : timeout_ms, ready, error));
        /* A failure stays with the worker, for whoever waits for its end. */
        transport->worker_stopped = ready[SOURCE_WORKER] && cloche_poll(transport->worker, 0, NULL) == 0 &&
                                    cloche_worker_stopped(transport->worker);

        const bool has_ended = cloche_worker_result(transport->worker);
        if (transport->is_hung_up)
                state = has_ended ? TRANSPORT_CLOSED : TRANSPORT_PENDING;
        else if (ready[SOURCE_ANSWERS] || has_ended)
                state = receive(transport, error);
        else if (ready[SOURCE_REQUESTS])
                state = tend_requests(transport, error);
        return state == TRANSPORT_PENDING && is_late(transport) ? TRANSPORT_LATE : state;
}
