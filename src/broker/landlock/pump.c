#include "broker/landlock/pump.h"

#include <fcntl.h>
#include <poll.h>

#include "broker/landlock/udp.h"

static void pump(const struct call *call, struct socket_copy *copy, int end)
{
        scoped_datagram struct datagram datagram = { .data = malloc(UINT16_MAX) };
        struct pollfd events[] = { { end, POLLIN, 0 }, { copy->fd, POLLIN, 0 } };

        while (datagram.data && TEMP_FAILURE_RETRY(poll(events, COUNT(events), -1)) > 0) {
                const bool goes_out = events[0].revents;
                ssize_t size = recv(goes_out ? end : copy->fd, datagram.data, UINT16_MAX, MSG_DONTWAIT);

                datagram.size = (size_t)size;
                if (goes_out && size > 0)
                        send_udp(call, copy, &datagram);
                else if (size > 0)
                        send(end, datagram.data, datagram.size, MSG_DONTWAIT | MSG_NOSIGNAL);
                else if ((events[0].revents | events[1].revents) & POLLHUP)
                        return;
        }
}

verdict pump_for_caller(const struct call *call, struct socket_copy *copy)
{
        const int number = (int)call->arguments[1], blocking = may_wait(copy, 0) ? 0 : SOCK_NONBLOCK;
        const bool close_on_exec = call->number == SYS_dup3 && (call->arguments[2] & O_CLOEXEC);
        int ends[2];

        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | blocking, 0, ends) < 0)
                return -errno;
        scoped_fd int own = ends[0], callers = ends[1];
        if (call_replace_descriptor(call, number, callers, close_on_exec) < 0)
                return -errno;
        close_fd(&callers);
        count_as_open(copy, +1);
        call_may_block(call);
        call_answer(call, number);
        pump(call, copy, own);
        count_as_open(copy, -1);
        return VERDICT_GIVEN;
}
