#include "broker/landlock/loopback.h"

#include <poll.h>
#include <pthread.h>

#include "broker/landlock/servers.h"

enum {
        /* A connection on the loopback is made at once, unless the worker has told its socket to drop it. */
        PATIENCE_MS = 10000,
};

static int share_port(const struct socket_copy *copy, int shares)
{
        return setsockopt(copy->fd, SOL_SOCKET, SO_REUSEPORT, &shares, sizeof shares);
}

/* Whether the sandbox's servers get every connection that a socket at this address could. One at :: can take
 * IPv4's too, and a second thread can still turn that on. */
static bool is_all_own(const union socket_address *wanted)
{
        const struct in6_addr any_ipv4 = address_of_number(INADDR_ANY);
        uint16_t port;
        struct in6_addr address = address_of_socket(wanted, &port);

        return has_own_server(&address, port) &&
               (!IN6_IS_ADDR_UNSPECIFIED(&address) || has_own_server(&any_ipv4, port));
}

/* With SO_REUSEPORT a worker could join a server of the host's, and take its connections. So the option is
 * off while it binds, unless the sandbox has that address already. The lock keeps a second thread from
 * binding the socket elsewhere while the option is on. */
verdict bind_on_loopback(const struct socket_copy *copy, const union socket_address *address, socklen_t size)
{
        static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

        pthread_mutex_lock(&lock);
        verdict bound = verdict_of(share_port(copy, copy->shares_port && is_all_own(address)))
                                ?: verdict_of(bind(copy->fd, &address->any, size));
        share_port(copy, copy->shares_port);
        pthread_mutex_unlock(&lock);
        return bound;
}

static bool is_ready(int fd, short event)
{
        return poll(&(struct pollfd){ fd, event, 0 }, 1, PATIENCE_MS) > 0;
}

/* Waits for the result, so that the copy can go before the worker goes on. */
static verdict connect_now(const struct socket_copy *copy, const struct in6_addr *address, uint16_t port)
{
        union socket_address peer = socket_address_of(address, port);

        if (copy->family == AF_INET6)
                peer.ipv6 = (struct sockaddr_in6){ AF_INET6, htons(port), .sin6_addr = *address };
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
        return connect_now(copy, &loopback, port) ?: verdict_of(*far_end = accept_from(listener, copy->fd));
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

verdict connect_on_loopback(const struct call *call, struct socket_copy *copy,
                            const union socket_address *address)
{
        const struct hatch *hatch = &enclosure_of(call)->hatch;
        struct door door = { 0 };

        door.address = address_of_socket(address, &door.port);
        if (IN6_IS_ADDR_UNSPECIFIED(&door.address))
                door.address = in6addr_loopback;
        else if (IN6_IS_ADDR_V4MAPPED(&door.address) && address_number(&door.address) == INADDR_ANY)
                door.address = address_of_number(INADDR_LOOPBACK);

        if (hatch_find_door(hatch, &door))
                return connect_to_door(call, copy, door);
        if (!address_is_loopback(&door.address))
                return hatch_knock(hatch, door) ? -ECONNREFUSED : -ENETUNREACH;
        return has_own_server(&door.address, door.port) ? connect_now(copy, &door.address, door.port)
                                                        : -ECONNREFUSED;
}
