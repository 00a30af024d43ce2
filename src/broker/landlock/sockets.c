/* Sockets. The broker makes, binds and connects each one, so that it knows where each leads.
 *
 * A datagram can carry its address in memory, where no filter sees it. So no worker gets a socket that can
 * send one, except UDP on the host's network. */
#include <linux/filter.h>
#include <linux/netlink.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>

#include "base/file.h"
#include "broker/landlock/loopback.h"
#include "broker/landlock/naming.h"
#include "broker/landlock/servers.h"

#define TYPE_FLAGS (SOCK_CLOEXEC | SOCK_NONBLOCK)

struct address {
        union {
                union socket_address internet;
                struct sockaddr_un local;
                char ended[sizeof(struct sockaddr_storage) + 1]; /* a path need not bring its NUL */
        };
        socklen_t size;
};

static bool is_internet(int family)
{
        return family == AF_INET || family == AF_INET6;
}

static bool is_confined(const struct call *call, int family)
{
        return is_internet(family) && !enclosure_of(call)->host_network;
}

/* Programs make a UDP socket just to ask about interfaces. This one can neither send nor receive. */
static int silence(int socket)
{
        struct sock_filter drop_all = BPF_STMT(BPF_RET | BPF_K, 0);
        const struct sock_fprog filter = { 1, &drop_all };

        /* It takes effect although the socket is not connected. */
        if (shutdown(socket, SHUT_WR) < 0 && errno != ENOTCONN)
                return -1;
        TRY(setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter));
        return setsockopt(socket, SOL_SOCKET, SO_LOCK_FILTER, &(int){ 1 }, sizeof(int));
}

/* A server then hears only the host, whatever address it binds. It takes a capability to undo that. */
static int confine(const struct socket_copy *copy)
{
        TRY(setsockopt(copy->fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo"));
        return copy->type == SOCK_DGRAM ? silence(copy->fd) : 0;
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

/* A local socket for datagrams becomes one for packets, which sends only to its peer. */
static verdict on_socket(struct call *call)
{
        const int flags = (int)call->arguments[1] & TYPE_FLAGS, protocol = (int)call->arguments[2];
        scoped_copy struct socket_copy copy = { -1, .family = (int)call->arguments[0],
                                                .type = (int)call->arguments[1] & ~TYPE_FLAGS };
        verdict refusal = refuse_kind(call, &copy, protocol);

        if (refusal)
                return refusal;
        if (copy.family == AF_UNIX && copy.type != SOCK_STREAM)
                copy.type = SOCK_SEQPACKET;
        if ((copy.fd = socket(copy.family, copy.type | flags | SOCK_CLOEXEC, protocol)) < 0 ||
            (is_confined(call, copy.family) && confine(&copy) < 0))
                return -errno;
        struct socket_copy given = copy;
        copy.fd = -1;
        return give_socket(call, given, flags & SOCK_CLOEXEC);
}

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
        *address = (struct address){ .size = (socklen_t)call->arguments[2] };
        if (address->size < sizeof(sa_family_t) || address->size >= sizeof address->ended)
                return -EINVAL;
        if (call_read(call, call->arguments[1], address, address->size) < 0)
                return -errno;
        if (copy->family == AF_UNIX)
                return address->local.sun_family == AF_UNIX && address->size <= sizeof address->local
                               ? 0
                               : -EINVAL;
        return is_confined(call, copy->family) && address->internet.any.sa_family != copy->family
                       ? -EAFNOSUPPORT
                       : 0;
}

static bool has_path(const struct socket_copy *copy, const struct address *address)
{
        return copy->family == AF_UNIX && address->local.sun_path[0];
}

/* The sandbox's abstract names start with its token, so they are never the host's. A name that a worker has
 * from getsockname has the token already. */
static void set_apart(const struct enclosure *enclosure, struct address *address)
{
        const size_t token = strlen(enclosure->token), room = sizeof address->local.sun_path - 1 - token;
        const socklen_t start = offsetof(struct sockaddr_un, sun_path) + 1;
        char *name = address->local.sun_path + 1;

        /* Without a name, the kernel would pick one among the host's. */
        if (address->size < start && random_name(name, token + 1, NULL) == 0)
                address->size = start + (socklen_t)token;
        if (address->size < start ||
            (address->size >= start + token && !memcmp(name, enclosure->token, token)))
                return;
        size_t size = address->size - start < room ? address->size - start : room;
        memmove(name + token, name, size);
        memcpy(name, enclosure->token, token);
        address->size = start + (socklen_t)(token + size);
}

static verdict bind_copy(const struct call *call, const struct socket_copy *copy,
                         const struct address *address)
{
        if (!is_confined(call, copy->family))
                return verdict_of(bind(copy->fd, &address->internet.any, address->size));
        return copy->type == SOCK_STREAM ? bind_on_loopback(copy, &address->internet, address->size)
                                         : -EACCES;
}

static verdict on_bind(struct call *call)
{
        scoped_copy struct socket_copy copy;
        struct address address;
        verdict result = borrow_copy(call, &copy) ?: read_address(call, &copy, &address);

        if (result)
                return result == -EISCONN ? -EINVAL : result;
        if (has_path(&copy, &address))
                return bind_to_path(call, copy.fd, address.local.sun_path);
        if (copy.family == AF_UNIX)
                set_apart(enclosure_of(call), &address);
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
        if (listen(copy.fd, (int)call->arguments[1]) < 0 ||
            (is_confined(call, copy.family) && note_server(&copy) < 0))
                return -errno;
        drop_copy(&copy);
        return 0;
}

/* As under a mount, a socket can be used even if its grant is read-only. */
static verdict connect_to_path(const struct call *call, int socket, const char *path)
{
        struct sockaddr_un judged = { .sun_family = AF_UNIX };
        scoped_file struct found_file file;

        if (judge_file(call, call_resolve(call, AT_FDCWD, path, 0), TO_READ, &file) < 0)
                return -errno;
        if (!file.rule || !shows_host(file.rule))
                return -EACCES;
        snprintf(judged.sun_path, sizeof judged.sun_path, "%s", descriptor_path(file.fd).text);
        return verdict_of(connect(socket, (struct sockaddr *)&judged, sizeof judged));
}

/* The worker may ask again how it went, so the copy stays until the connection stands. */
static verdict see_connection_through(const struct call *call, const struct socket_copy *copy)
{
        struct pollfd outcome = { copy->fd, POLLOUT, 0 };

        call_may_block(call);
        call_answer(call, -EINPROGRESS);
        if (poll(&outcome, 1, -1) > 0 && outcome.revents == POLLOUT)
                drop_copy(copy);
        return VERDICT_GIVEN;
}

static verdict connect_copy(const struct call *call, struct socket_copy *copy, struct address *address)
{
        if (is_confined(call, copy->family))
                return copy->type == SOCK_STREAM ? connect_on_loopback(call, copy, &address->internet)
                                                 : -ENETUNREACH;
        if (has_path(copy, address))
                return connect_to_path(call, copy->fd, address->local.sun_path);
        if (copy->family == AF_UNIX)
                set_apart(enclosure_of(call), address);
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
        if (!result && (copy.type == SOCK_STREAM || copy.type == SOCK_SEQPACKET))
                drop_copy(&copy);
        return result;
}

/* For what would take a confined socket past the broker. On the host's network there is nothing to pass. */
static verdict refuse_if_confined(struct call *call)
{
        return enclosure_of(call)->host_network ? VERDICT_CONTINUE : -EOPNOTSUPP;
}

/* See bind_on_loopback. */
static verdict on_sharing_port(struct call *call)
{
        int wanted;

        if (enclosure_of(call)->host_network)
                return VERDICT_CONTINUE;
        if (call_read(call, call->arguments[3], &wanted, sizeof wanted) < 0)
                return -errno;
        scoped_copy struct socket_copy copy;
        verdict result = borrow_copy(call, &copy);
        if (!result)
                note_port_sharing(&copy, wanted);
        return result == -EISCONN ? 0 : result;
}

#define REFUSED_OPTION(level, name)                                                                  \
        {                                                                                            \
                SYS_setsockopt, { IS_INT(1, level), IS_INT(2, name) }, .handler = refuse_if_confined \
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
        { SYS_setsockopt, { IS_INT(1, SOL_SOCKET), IS_INT(2, SO_REUSEPORT) }, .handler = on_sharing_port },

        /* Fast Open connects as it sends, and a source route changes where a connection goes. */
        { SYS_sendto, { HAS_BITS(3, MSG_FASTOPEN) }, .handler = refuse_if_confined },
        { SYS_sendmsg, { HAS_BITS(2, MSG_FASTOPEN) }, .handler = refuse_if_confined },
        { SYS_sendmmsg, { HAS_BITS(3, MSG_FASTOPEN) }, .handler = refuse_if_confined },
        REFUSED_OPTION(IPPROTO_TCP, TCP_FASTOPEN_CONNECT),
        REFUSED_OPTION(IPPROTO_IP, IP_OPTIONS),
        REFUSED_OPTION(IPPROTO_IPV6, IPV6_RTHDR),
        REFUSED_OPTION(IPPROTO_IPV6, IPV6_2292PKTOPTIONS),

        /* The kernel would announce the group's address on one of the host's networks. */
        REFUSED_OPTION(IPPROTO_IP, IP_ADD_MEMBERSHIP),
        REFUSED_OPTION(IPPROTO_IP, IP_ADD_SOURCE_MEMBERSHIP),
        REFUSED_OPTION(IPPROTO_IP, MCAST_JOIN_GROUP),
        REFUSED_OPTION(IPPROTO_IP, MCAST_JOIN_SOURCE_GROUP),
        REFUSED_OPTION(IPPROTO_IPV6, IPV6_JOIN_GROUP),
        REFUSED_OPTION(IPPROTO_IPV6, MCAST_JOIN_GROUP),
        REFUSED_OPTION(IPPROTO_IPV6, MCAST_JOIN_SOURCE_GROUP),
};

const struct rule_set enclosed_sockets = { .rules = rules,
                                           .count = COUNT(rules),
                                           .needed_for = "--backend landlock" };
