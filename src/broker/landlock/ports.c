#include "broker/landlock/ports.h"

#include <sys/param.h>

int port_of_socket(int socket, struct own_port *port)
{
        union socket_address local = { 0 };
        int only_ipv6 = 1;

        TRY(getsockname(socket, &local.any, &(socklen_t){ sizeof local }));
        port->family = local.any.sa_family;
        port->address = address_of_socket(&local, &port->number);
        port->on_host = port->number;
        if (local.any.sa_family == AF_INET6)
                TRY(getsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &only_ipv6, &(socklen_t){ sizeof(int) }));
        port->takes_both_families = !only_ipv6;
        return 0;
}

bool is_wildcard(const struct in6_addr *address)
{
        return IN6_IS_ADDR_UNSPECIFIED(address) ||
               (IN6_IS_ADDR_V4MAPPED(address) && address_number(address) == INADDR_ANY);
}

bool port_takes(const struct own_port *port, const struct in6_addr *address, uint16_t number)
{
        const bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(address);

        if (!number || (number != port->number && number != port->on_host))
                return false;
        if (IN6_IS_ADDR_UNSPECIFIED(&port->address))
                return !is_ipv4 || port->takes_both_families;
        return is_wildcard(&port->address) ? is_ipv4 : IN6_ARE_ADDR_EQUAL(&port->address, address);
}

bool ports_overlap(const struct own_port *first, const struct own_port *second)
{
        return port_takes(first, &second->address, second->number) ||
               port_takes(second, &first->address, first->number);
}

struct in6_addr localhost_like(const struct in6_addr *address)
{
        return IN6_IS_ADDR_V4MAPPED(address) ? address_of_number(INADDR_LOOPBACK) : in6addr_loopback;
}

struct in6_addr destination_of(const union socket_address *address, uint16_t *port)
{
        struct in6_addr named = address_of_socket(address, port);

        return is_wildcard(&named) ? localhost_like(&named) : named;
}

union socket_address spell_address(int family, const struct in6_addr *address, uint16_t port)
{
        if (family == AF_INET6)
                return (union socket_address){ .ipv6 = { AF_INET6, htons(port), .sin6_addr = *address } };
        return socket_address_of(address, port);
}

verdict tell_address(const struct call *call, uint64_t buffer, uint64_t size_at, const void *address,
                     socklen_t size)
{
        socklen_t room;

        if (call_read(call, size_at, &room, sizeof room) < 0 ||
            call_write(call, buffer, address, MIN(room, size)) < 0)
                return -errno;
        return verdict_of(call_write(call, size_at, &size, sizeof size));
}

verdict tell_name(const struct call *call, union socket_address name)
{
        return tell_address(call, call->arguments[1], call->arguments[2], &name,
                            name.any.sa_family == AF_INET6 ? sizeof name.ipv6 : sizeof name.ipv4);
}

verdict bind_beside_host(int socket, const union socket_address *wanted)
{
        union socket_address address = *wanted;
        verdict bound = verdict_of(bind(socket, &address.any, sizeof address));

        address.ipv4.sin_port = 0;
        return bound == -EADDRINUSE ? verdict_of(bind(socket, &address.any, sizeof address)) : bound;
}

int set_flag(int socket, int level, int option, int value)
{
        return setsockopt(socket, level, option, &value, sizeof value);
}

int keep_to_loopback(int socket)
{
        return setsockopt(socket, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo");
}
