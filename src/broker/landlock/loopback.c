#include "broker/landlock/loopback.h"

#include <netinet/tcp.h>
#include <poll.h>

#include "broker/landlock/servers.h"

enum {
        /* A connection on the loopback is made at once, unless the worker has told its socket to drop it. */
        PATIENCE_MS = 10000,
};

static bool is_ready(int fd, short event)
{
        return poll(&(struct pollfd){ fd, event, 0 }, 1, PATIENCE_MS) > 0;
}

static bool is_connecting(int socket)
{
        struct tcp_info state = { 0 };

        getsockopt(socket, IPPROTO_TCP, TCP_INFO, &state, &(socklen_t){ sizeof state });
        return state.tcpi_state == TCP_SYN_SENT;
}

/* Before the broker lets go of a port. The kernel would try again, and could reach the host's next server
 * there. EALREADY is about another call's attempt, which that call ends. */
static verdict end_attempt(int socket, verdict result)
{
        if (result != -EALREADY && is_connecting(socket))
                shutdown(socket, SHUT_RDWR);
        return result;
}

/* Waits for the result, so that the copy can go before the worker goes on. */
static verdict connect_now(const struct socket_copy *copy, const struct in6_addr *address, uint16_t port)
{
        union socket_address peer = spell_address(copy->family, address, port);

        if (connect(copy->fd, &peer.any, sizeof peer) == 0)
                return 0;
        if (errno != EINPROGRESS)
                return -errno;
        return is_ready(copy->fd, POLLOUT) ? verdict_of(connect(copy->fd, &peer.any, sizeof peer))
                                           : -ETIMEDOUT;
}

static bool find_own_end(int socket, struct in6_addr *address, uint16_t *port)
{
        union socket_address local = { 0 };
        bool found = getsockname(socket, &local.any, &(socklen_t){ sizeof local }) == 0;

        *address = address_of_socket(&local, port);
        return found;
}

/* The listener exists for this moment only, and whoever else has connected to it is turned away. */
static int accept_from(int listener, int socket)
{
        struct in6_addr expected;
        uint16_t expected_port, port;

        while (find_own_end(socket, &expected, &expected_port) && is_ready(listener, POLLIN)) {
                union socket_address peer = { 0 };
                scoped_fd int fd = accept4(listener, &peer.any, &(socklen_t){ sizeof peer },
                                           SOCK_NONBLOCK | SOCK_CLOEXEC);

                TRY(fd);
                struct in6_addr address = address_of_socket(&peer, &port);
                if (port == expected_port && IN6_ARE_ADDR_EQUAL(&address, &expected))
                        return take_fd(&fd);
        }
        errno = ETIMEDOUT;
        return -1;
}

/* Connects the worker's socket to a new one, `far_end`. */
static verdict connect_to_broker(const struct socket_copy *copy, bool is_ipv4, int *far_end)
{
        struct in6_addr loopback = is_ipv4 ? address_of_number(INADDR_LOOPBACK) : in6addr_loopback;
        scoped_fd int listener = open_bound_socket(SOCK_STREAM, &loopback, 0);
        uint16_t port;

        if (listener < 0 || !find_own_end(listener, &loopback, &port))
                return -errno;
        return end_attempt(copy->fd, connect_now(copy, &loopback, port))
                       ?: verdict_of(*far_end = accept_from(listener, copy->fd));
}

static verdict connect_to_door(const struct call *call, struct socket_copy *copy, struct door door)
{
        const struct hatch *hatch = &enclosure_of(call)->hatch;
        scoped_fd int far_end = -1;
        verdict connected = connect_to_broker(copy, IN6_IS_ADDR_V4MAPPED(&door.address), &far_end);

        if (connected < 0)
                return connected;
        if (door.kind != DOOR_RESOLVER)
                return hatch_pass(hatch, door, far_end) < 0 ? -ECONNREFUSED : 0;
        /* This thread stays to pass the questions on, until the worker closes the socket. */
        drop_copy(copy);
        socket_copy_release(copy);
        call_may_block(call);
        call_answer(call, 0);
        hatch_resolve(hatch, far_end);
        return VERDICT_GIVEN;
}

/* The worker may ask again how it went, so the copy stays until the connection stands. */
verdict see_connection_through(const struct call *call, const struct socket_copy *copy)
{
        struct pollfd outcome = { copy->fd, POLLOUT, 0 };

        call_may_block(call);
        call_answer(call, -EINPROGRESS);
        if (TEMP_FAILURE_RETRY(poll(&outcome, 1, -1)) > 0 && outcome.revents == POLLOUT)
                drop_copy(copy);
        return VERDICT_GIVEN;
}

static verdict connect_to_server(const struct call *call, const struct socket_copy *copy, struct door door)
{
        ino_t server;
        const uint16_t on_host = hold_server(&door.address, door.port, &server);
        const union socket_address peer = spell_address(copy->family, &door.address, on_host);

        if (!on_host)
                return -ECONNREFUSED;
        verdict result = verdict_of(connect(copy->fd, &peer.any, sizeof peer));
        if (result == -EINPROGRESS && is_connecting(copy->fd))
                result = see_connection_through(call, copy);
        else if (result == -EINPROGRESS)
                result = verdict_of(connect(copy->fd, &peer.any, sizeof peer));
        end_attempt(copy->fd, result);
        release_server(server);
        return result;
}

verdict connect_on_loopback(const struct call *call, struct socket_copy *copy,
                            const union socket_address *address)
{
        const struct hatch *hatch = &enclosure_of(call)->hatch;
        struct door door = { 0 };

        door.address = destination_of(address, &door.port);
        if (hatch_find_door(hatch, &door))
                return connect_to_door(call, copy, door);
        if (!address_is_loopback(&door.address))
                return hatch_knock(hatch, door) ? -ECONNREFUSED : -ENETUNREACH;
        return connect_to_server(call, copy, door);
}
