#include "broker/landlock/udp.h"

#include <linux/filter.h>
#include <pthread.h>
#include <stdatomic.h>

#include "network/dns.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* over changes to a socket's ends */
static atomic_bool has_moved_ports;

/* The resolver's answers come from this socket, since it cannot have port 53. */
static struct {
        pthread_once_t once;
        int fd;
        _Atomic uint16_t port;
} resolver = { PTHREAD_ONCE_INIT, -1, 0 };

struct route {
        struct in6_addr from, to;
        struct own_port sender;
        uint16_t port;
        ino_t last_served; /* of a group's members */
};

/* Nobody reads from a twin. */
int prepare_udp_twin(int twin)
{
        struct sock_filter drop_all = BPF_STMT(BPF_RET | BPF_K, 0);
        const struct sock_fprog filter = { 1, &drop_all };

        TRY(keep_to_loopback(twin));
        return setsockopt(twin, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter);
}

/* A send that failed in the kernel may have bound the socket already, in just this way. From here on the
 * worker cannot change IPV6_V6ONLY either. */
static verdict open_inbox(const struct socket_copy *copy, struct own_port *inbox)
{
        const union socket_address anywhere = { .any.sa_family = (sa_family_t)copy->family };

        if (bind(copy->fd, &anywhere.any, sizeof anywhere) < 0 && errno != EINVAL)
                return -errno;
        if (port_of_socket(copy->fd, inbox) < 0)
                return -errno;
        return inbox->number ? 0 : -EINVAL;
}

/* Sockets that share an address should also show the same one as senders. */
static verdict bind_twin_beside(const struct socket_copy *copy, const struct own_port *wanted,
                                const struct socket_copy *other)
{
        const struct own_port *taken = &other->ends.port;
        const union socket_address address = spell_address(copy->family, &wanted->address, taken->on_host);
        const bool is_alike = IN6_ARE_ADDR_EQUAL(&taken->address, &wanted->address) &&
                              taken->takes_both_families == wanted->takes_both_families;

        if (!(copy->sharing & other->sharing))
                return -EADDRINUSE;
        set_flag(copy->twin, SOL_SOCKET, SO_REUSEADDR, is_alike);
        set_flag(other->twin, SOL_SOCKET, SO_REUSEADDR, is_alike);
        verdict bound = bind_beside_host(copy->twin, &address);
        set_flag(copy->twin, SOL_SOCKET, SO_REUSEADDR, false);
        set_flag(other->twin, SOL_SOCKET, SO_REUSEADDR, false);
        return bound;
}

static verdict bind_twin(const struct socket_copy *copy, const struct own_port *wanted)
{
        const union socket_address address = spell_address(copy->family, &wanted->address, wanted->number);
        scoped_copy struct socket_copy other;

        if (copy->family == AF_INET6)
                set_flag(copy->twin, IPPROTO_IPV6, IPV6_V6ONLY, !wanted->takes_both_families);
        return borrow_rival(copy, wanted, &other) == 0 ? bind_twin_beside(copy, wanted, &other)
                                                       : bind_beside_host(copy->twin, &address);
}

/* Without `address`, to any free port unless it has one. */
static verdict bind_ends(struct socket_copy *copy, const union socket_address *address)
{
        struct own_port inbox = { 0 }, *port = &copy->ends.port;

        reread_ends(copy);
        if (copy->ends.inbox)
                return address ? -EINVAL : 0;
        verdict result = open_inbox(copy, &inbox);
        if (result)
                return result;
        struct own_port wanted = inbox;
        wanted.number = wanted.on_host = 0;
        if (address)
                wanted.address = address_of_socket(address, &wanted.number);
        if ((result = bind_twin(copy, &wanted) ?: verdict_of(port_of_socket(copy->twin, port))))
                return result;
        port->number = wanted.number ?: port->on_host;
        port->takes_both_families = inbox.takes_both_families;
        has_moved_ports |= port->number != port->on_host;
        copy->ends.inbox = inbox.number;
        note_ends(copy);
        return 0;
}

verdict bind_udp(struct socket_copy *copy, const union socket_address *address)
{
        pthread_mutex_lock(&lock);
        verdict bound = bind_ends(copy, address);
        pthread_mutex_unlock(&lock);
        return bound;
}

static struct in6_addr source_for(const struct socket_copy *copy, const struct in6_addr *destination)
{
        return is_wildcard(&copy->ends.port.address) ? localhost_like(destination) : copy->ends.port.address;
}

/* A broadcast goes to a group that every socket is in. */
static bool is_group(const struct in6_addr *address)
{
        const uint32_t number = address_number(address);

        return IN_MULTICAST(number) || number == INADDR_BROADCAST ||
               number == (INADDR_LOOPBACK | IN_CLASSA_HOST);
}

/* As in a network namespace that has only its loopback, which carries no multicast for IPv6. */
static verdict check_route(const struct socket_copy *copy, const struct in6_addr *to)
{
        const struct own_port *own = &copy->ends.port;
        const bool is_in_family = IN6_IS_ADDR_V4MAPPED(to) == IN6_IS_ADDR_V4MAPPED(&own->address) ||
                                  (IN6_IS_ADDR_UNSPECIFIED(&own->address) && own->takes_both_families);

        return is_in_family && (address_is_loopback(to) || is_group(to)) ? 0 : -ENETUNREACH;
}

static verdict connect_ends(struct socket_copy *copy, const union socket_address *address)
{
        struct socket_ends *ends = &copy->ends;
        verdict result = bind_ends(copy, NULL);

        if (result)
                return result;
        ends->has_peer = address->any.sa_family != AF_UNSPEC;
        ends->peer = destination_of(address, &ends->peer_port);
        if (ends->has_peer && (result = check_route(copy, &ends->peer)))
                return result;
        note_ends(copy);
        return 0;
}

/* The kernel is not told. It would narrow the inbox to one address, and free the others for the host. */
verdict connect_udp(struct socket_copy *copy, const union socket_address *address)
{
        pthread_mutex_lock(&lock);
        verdict connected = connect_ends(copy, address);
        pthread_mutex_unlock(&lock);
        return connected;
}

union socket_address name_of_udp_socket(const struct socket_copy *copy)
{
        const struct socket_ends *ends = &copy->ends;
        const struct in6_addr address = ends->has_peer ? source_for(copy, &ends->peer) : ends->port.address;

        return spell_address(copy->family, &address, ends->port.number);
}

static verdict put_in_inbox(int sender, const struct in6_addr *address, uint16_t inbox,
                            const struct datagram *datagram)
{
        union socket_address to = socket_address_of(address, inbox);
        const struct msghdr message = { .msg_name = &to,
                                        .msg_namelen = sizeof to,
                                        .msg_iov = &(struct iovec){ datagram->data, datagram->size },
                                        .msg_iovlen = 1,
                                        .msg_control = (void *)datagram->control,
                                        .msg_controllen = datagram->control_size };

        return verdict_of(sendmsg(sender, &message, MSG_DONTWAIT));
}

static void open_resolver(void)
{
        const struct in6_addr localhost = address_of_number(INADDR_LOOPBACK);
        struct own_port port;

        resolver.fd = open_bound_socket(SOCK_DGRAM, &localhost, 0);
        if (prepare_udp_twin(resolver.fd) == 0 && port_of_socket(resolver.fd, &port) == 0)
                resolver.port = port.number;
        has_moved_ports = true;
}

/* The answer is there before the call returns, so the broker sees the call that takes it. */
static verdict ask_resolver(const struct call *call, const struct socket_copy *copy,
                            const struct route *route, const struct datagram *question)
{
        uint8_t packet[DNS_PACKET_SIZE];
        const size_t size = question->size < sizeof packet ? question->size : sizeof packet;

        pthread_once(&resolver.once, open_resolver);
        memcpy(packet, question->data, size);
        ssize_t answered = hatch_ask(&enclosure_of(call)->hatch, packet, size);
        if (answered > 0 && address_is_loopback(&route->from))
                put_in_inbox(resolver.fd, &route->from, copy->ends.inbox,
                             &(struct datagram){ .data = (char *)packet, .size = (size_t)answered });
        return (verdict)question->size;
}

/* As in the kernel, a connected socket goes before one with an address, and that before a wildcard. */
static uint64_t rank_as_receiver(const struct socket_copy *copy, const void *sought)
{
        const struct route *route = sought;
        const struct socket_ends *ends = &copy->ends;
        const bool is_peer = IN6_ARE_ADDR_EQUAL(&ends->peer, &route->from) &&
                             port_takes(&route->sender, &ends->peer, ends->peer_port);

        if (!ends->inbox || !port_takes(&ends->port, &route->to, route->port) || (ends->has_peer && !is_peer))
                return 0;
        return ends->has_peer ? 3 : is_wildcard(&ends->port.address) ? 1 : 2;
}

/* The kernel tells a connected socket that nobody has the port, if only at its next call. */
static verdict deliver(const struct socket_copy *copy, const struct route *route,
                       const struct datagram *datagram)
{
        scoped_copy struct socket_copy receiver;
        verdict found = borrow_best_copy(rank_as_receiver, route, &receiver);

        if (found == -ENOENT)
                return datagram->to.size ? (verdict)datagram->size : -ECONNREFUSED;
        return found ?: put_in_inbox(copy->twin, &route->to, receiver.ends.inbox, datagram);
}

static uint64_t rank_as_next_member(const struct socket_copy *copy, const void *sought)
{
        const struct route *route = sought;

        return copy->inode > route->last_served && rank_as_receiver(copy, route) ? UINT64_MAX - copy->inode
                                                                                 : 0;
}

/* The kernel knows who has joined. Without its marks a datagram has one hop to live, so that no multicast
 * router on the host can pass it on. */
static verdict deliver_to_group(const struct socket_copy *copy, struct route *route,
                                const struct datagram *datagram)
{
        const struct datagram plain = { .data = datagram->data, .size = datagram->size };
        const struct in_addr localhost = { htonl(INADDR_LOOPBACK) };
        int broadcasts = 0;

        getsockopt(copy->fd, SOL_SOCKET, SO_BROADCAST, &broadcasts, &(socklen_t){ sizeof broadcasts });
        set_flag(copy->twin, SOL_SOCKET, SO_BROADCAST, broadcasts);
        setsockopt(copy->twin, IPPROTO_IP, IP_MULTICAST_IF, &localhost, sizeof localhost);
        for (;;) {
                scoped_copy struct socket_copy member;

                if (borrow_best_copy(rank_as_next_member, route, &member) < 0)
                        return (verdict)datagram->size;
                route->last_served = member.inode;
                verdict sent = put_in_inbox(copy->twin, &route->to, member.ends.inbox, &plain);
                if (sent < 0)
                        return sent;
        }
}

verdict send_udp(const struct call *call, struct socket_copy *copy, const struct datagram *datagram)
{
        struct route route = { .to = copy->ends.peer, .port = copy->ends.peer_port };

        if (datagram->to.size)
                route.to = destination_of(&datagram->to.internet, &route.port);
        else if (!copy->ends.has_peer)
                return -EDESTADDRREQ;
        if (!route.port)
                return -EINVAL;
        verdict refusal = (copy->ends.inbox ? 0 : bind_udp(copy, NULL)) ?: check_route(copy, &route.to);
        if (refusal)
                return refusal;
        route.sender = copy->ends.port;
        route.from = source_for(copy, &route.to);
        if (is_group(&route.to))
                return deliver_to_group(copy, &route, datagram);
        return hatch_resolves_at(&enclosure_of(call)->hatch, &route.to, route.port)
                       ? ask_resolver(call, copy, &route, datagram)
                       : deliver(copy, &route, datagram);
}

bool has_moved_udp_ports(void)
{
        return has_moved_ports;
}

static uint64_t rank_as_moved_sender(const struct socket_copy *copy, const void *sender)
{
        const struct own_port *own = &copy->ends.port;
        uint16_t port;
        const struct in6_addr address = address_of_socket(sender, &port);

        return copy->ends.inbox && port != own->number && port_takes(own, &address, port);
}

void restore_sender(union socket_address *sender)
{
        scoped_copy struct socket_copy moved = NO_COPY;

        if (ntohs(sender->ipv4.sin_port) == resolver.port)
                sender->ipv4.sin_port = htons(DNS_PORT);
        else if (borrow_best_copy(rank_as_moved_sender, sender, &moved) == 0)
                sender->ipv4.sin_port = htons(moved.ends.port.number);
}
