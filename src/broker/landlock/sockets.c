/* Sockets. The broker makes, binds and connects each one, so that it knows where each leads. */
#include <linux/netlink.h>
#include <netinet/tcp.h>

#include "broker/landlock/datagrams.h"
#include "broker/landlock/groups.h"
#include "broker/landlock/local.h"
#include "broker/landlock/loopback.h"
#include "broker/landlock/servers.h"
#include "broker/landlock/serving.h"
#include "broker/landlock/udp.h"

#define TYPE_FLAGS (SOCK_CLOEXEC | SOCK_NONBLOCK)

static bool is_internet(int family)
{
        return family == AF_INET || family == AF_INET6;
}

static bool is_confined(const struct call *call, int family)
{
        return is_internet(family) && !enclosure_of(call)->host_network;
}

static verdict refuse_kind(const struct call *call, const struct socket_copy *wanted, int protocol)
{
        bool is_tcp = wanted->type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP);
        bool is_udp = wanted->type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP);

        if (is_internet(wanted->family))
                return is_tcp || is_udp || enclosure_of(call)->host_network ? 0 : -EPROTONOSUPPORT;
        /* libc lists the interfaces this way. */
        if (wanted->family == AF_NETLINK)
                return protocol == NETLINK_ROUTE ? 0 : -EPROTONOSUPPORT;
        return wanted->family == AF_UNIX ? 0 : -EAFNOSUPPORT;
}

static verdict on_socket(struct call *call)
{
        const int flags = (int)call->arguments[1] & TYPE_FLAGS, protocol = (int)call->arguments[2];
        scoped_copy struct socket_copy copy = NO_COPY;

        copy.family = (int)call->arguments[0];
        copy.type = (int)call->arguments[1] & ~TYPE_FLAGS;
        verdict refusal = refuse_kind(call, &copy, protocol);
        if (refusal)
                return refusal;
        if (copy.family == AF_UNIX && copy.type == SOCK_RAW)
                copy.type = SOCK_DGRAM;

        const bool confined = is_confined(call, copy.family);
        if ((copy.fd = socket(copy.family, copy.type | flags | SOCK_CLOEXEC, protocol)) < 0 ||
            (confined && keep_to_loopback(copy.fd) < 0) ||
            (copy.type == SOCK_DGRAM && (confined || copy.family == AF_UNIX) && make_twin(&copy) < 0))
                return -errno;
        return give_socket(call, &copy, flags & SOCK_CLOEXEC);
}

/* A pair for datagrams becomes one for packets, each end of which sends only to the other. */
static verdict on_datagram_pair(struct call *call)
{
        const int flags = (int)call->arguments[1] & TYPE_FLAGS;
        int ends[2], numbers[2];

        if (socketpair(AF_UNIX, SOCK_SEQPACKET | flags | SOCK_CLOEXEC, 0, ends) < 0)
                return -errno;
        scoped_fd int first = ends[0], second = ends[1];
        if ((numbers[0] = call_inject(call, first, flags & SOCK_CLOEXEC, false)) < 0 ||
            (numbers[1] = call_inject(call, second, flags & SOCK_CLOEXEC, false)) < 0)
                return -errno;
        return verdict_of(call_write(call, call->arguments[3], numbers, sizeof numbers));
}

static verdict read_address(const struct call *call, const struct socket_copy *copy, struct address *address)
{
        verdict refusal =
                read_socket_address(call, call->arguments[1], (socklen_t)call->arguments[2], address);
        bool disconnects = call->number == SYS_connect && copy->twin >= 0 &&
                           address->internet.any.sa_family == AF_UNSPEC;

        if (refusal || disconnects || (copy->family != AF_UNIX && !is_confined(call, copy->family)))
                return refusal;
        return check_family(copy, address, call->number == SYS_connect);
}

static verdict bind_copy(const struct call *call, struct socket_copy *copy, const struct address *address)
{
        if (copy->family == AF_UNIX)
                return bind_locally(call, copy, *address);
        if (!is_confined(call, copy->family))
                return verdict_of(bind(copy->fd, &address->internet.any, address->size));
        return copy->type == SOCK_STREAM ? bind_on_loopback(copy, &address->internet)
                                         : bind_udp(copy, &address->internet);
}

static verdict on_bind(struct call *call)
{
        scoped_copy struct socket_copy copy;
        struct address address;
        verdict result = borrow_copy(call, &copy) ?: read_address(call, &copy, &address);

        if (result)
                return result == -EISCONN ? -EINVAL : result;
        if ((result = bind_copy(call, &copy, &address)) != -EADDRINUSE)
                return result;
        /* Programs find a free port by binding a socket and closing it, and its copy still has the port. */
        drop_abandoned_copies();
        return bind_copy(call, &copy, &address);
}

static verdict on_listen(struct call *call)
{
        scoped_copy struct socket_copy copy;
        verdict result = borrow_copy(call, &copy);

        /* It listens already, and keeps its backlog. */
        if (result)
                return result == -EISCONN ? 0 : result;
        result = is_confined(call, copy.family) && copy.type == SOCK_STREAM
                         ? listen_on_loopback(call, &copy)
                         : verdict_of(listen(copy.fd, (int)call->arguments[1]));
        if (!result)
                drop_copy(&copy);
        return result;
}

static verdict connect_copy(const struct call *call, struct socket_copy *copy, struct address *address)
{
        if (is_confined(call, copy->family))
                return copy->type == SOCK_STREAM ? connect_on_loopback(call, copy, &address->internet)
                                                 : connect_udp(copy, &address->internet);
        if (copy->family == AF_UNIX)
                return connect_locally(call, copy, *address);
        if (connect(copy->fd, &address->internet.any, address->size) == 0)
                return 0;
        return errno == EINPROGRESS ? see_connection_through(call, copy) : -errno;
}

static verdict on_connect(struct call *call)
{
        scoped_copy struct socket_copy copy;
        struct address address;
        verdict result = borrow_copy(call, &copy) ?: read_address(call, &copy, &address);

        if (!result)
                result = connect_copy(call, &copy, &address);
        /* A socket for datagrams can connect again. */
        if (result || (copy.type != SOCK_STREAM && copy.type != SOCK_SEQPACKET))
                return result;
        drop_copy(&copy);
        /* Linux says so even on the loopback, and event loops count on it. */
        return !may_wait(&copy, 0) && is_confined(call, copy.family) ? -EINPROGRESS : 0;
}

static verdict on_asking_name(struct call *call)
{
        scoped_copy struct socket_copy copy;
        const struct own_port *port = &copy.ends.port;

        if (borrow_copy(call, &copy) == -EISCONN)
                recall_server(&copy);
        if (copy.ends.inbox)
                return tell_name(call, name_of_udp_socket(&copy));
        if (port->number == port->on_host)
                return VERDICT_PASS;
        return tell_name(call, spell_address(port->family, &port->address, port->number));
}

/* With these options a socket could share its port with one of the host's. So the broker only notes them.
 * The exception is SO_REUSEADDR for TCP, which lets nobody listen beside another. */
static verdict on_sharing(struct call *call)
{
        const int option = (int)call->arguments[2];
        int wanted;

        if (call_read(call, call->arguments[3], &wanted, sizeof wanted) < 0)
                return -errno;
        scoped_copy struct socket_copy copy;
        verdict result = borrow_copy(call, &copy);
        if (result)
                return result == -EISCONN ? 0 : result;
        note_sharing(&copy, option, wanted);
        if (option == SO_REUSEADDR && copy.twin < 0)
                return verdict_of(setsockopt(copy.fd, SOL_SOCKET, option, &wanted, sizeof wanted));
        return 0;
}

static verdict on_asking_sharing(struct call *call)
{
        scoped_copy struct socket_copy copy;

        if (borrow_copy(call, &copy) && !recall_server(&copy))
                return VERDICT_PASS;
        const int is_on = (int)(copy.sharing >> (int)call->arguments[2] & 1);
        return tell_address(call, call->arguments[3], call->arguments[4], &is_on, sizeof is_on);
}

#define REFUSED_OPTION(level, name)                                                        \
        {                                                                                  \
                SYS_setsockopt, { IS_INT(1, level), IS_INT(2, name) }, .error = EOPNOTSUPP \
        }
#define JOINING(level, name)                                                                       \
        {                                                                                          \
                SYS_setsockopt, { IS_INT(1, level), IS_INT(2, name) }, .handler = join_on_loopback \
        }
#define IS_OF_TYPE(type)                                                      \
        {                                                                     \
                .argument = 1, .mask = ~(uint32_t)TYPE_FLAGS, .value = (type) \
        }

static const struct call_rule rules[] = {
        { SYS_socket, .handler = on_socket },
        { SYS_bind, .handler = on_bind },
        { SYS_listen, .handler = on_listen },
        { SYS_connect, .handler = on_connect },
        { SYS_socketpair, { IS_NOT_INT(0, AF_UNIX) }, .error = EOPNOTSUPP },
        { SYS_socketpair, { IS_OF_TYPE(SOCK_STREAM) }, .error = 0 },
        { SYS_socketpair, { IS_OF_TYPE(SOCK_SEQPACKET) }, .error = 0 },
        { SYS_socketpair, .handler = on_datagram_pair },
};

const struct rule_set enclosed_sockets = { .rules = rules,
                                           .count = COUNT(rules),
                                           .needed_for = "--backend landlock" };

/* What would take a socket past the broker. On the host's network there is nothing to pass. */
static const struct call_rule confining[] = {
        { SYS_getsockname, .handler = on_asking_name },
        { SYS_setsockopt, { IS_INT(1, SOL_SOCKET), IS_INT(2, SO_REUSEADDR) }, .handler = on_sharing },
        { SYS_setsockopt, { IS_INT(1, SOL_SOCKET), IS_INT(2, SO_REUSEPORT) }, .handler = on_sharing },
        { SYS_getsockopt, { IS_INT(1, SOL_SOCKET), IS_INT(2, SO_REUSEADDR) }, .handler = on_asking_sharing },
        { SYS_getsockopt, { IS_INT(1, SOL_SOCKET), IS_INT(2, SO_REUSEPORT) }, .handler = on_asking_sharing },

        /* Fast Open connects as it sends, and a source route changes where a connection goes. */
        { SYS_sendto, { HAS_BITS(3, MSG_FASTOPEN) }, .error = EOPNOTSUPP },
        { SYS_sendmsg, { HAS_BITS(2, MSG_FASTOPEN) }, .error = EOPNOTSUPP },
        { SYS_sendmmsg, { HAS_BITS(3, MSG_FASTOPEN) }, .error = EOPNOTSUPP },
        REFUSED_OPTION(IPPROTO_TCP, TCP_FASTOPEN_CONNECT),
        REFUSED_OPTION(IPPROTO_IP, IP_OPTIONS),
        REFUSED_OPTION(IPPROTO_IPV6, IPV6_RTHDR),
        REFUSED_OPTION(IPPROTO_IPV6, IPV6_2292PKTOPTIONS),

        JOINING(IPPROTO_IP, IP_ADD_MEMBERSHIP),
        JOINING(IPPROTO_IP, IP_ADD_SOURCE_MEMBERSHIP),
        JOINING(IPPROTO_IP, MCAST_JOIN_GROUP),
        JOINING(IPPROTO_IP, MCAST_JOIN_SOURCE_GROUP),
        JOINING(IPPROTO_IPV6, IPV6_JOIN_GROUP),
        JOINING(IPPROTO_IPV6, MCAST_JOIN_GROUP),
        JOINING(IPPROTO_IPV6, MCAST_JOIN_SOURCE_GROUP),
};

const struct rule_set confined_sockets = { .rules = confining,
                                           .count = COUNT(confining),
                                           .needed_for = "--backend landlock" };
