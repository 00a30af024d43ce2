#include "network/address.h"

#include <netinet/tcp.h>
#include <string.h>

#include "base/error.h"
#include "base/scoped.h"

struct in6_addr address_of_number(uint32_t number)
{
        return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), htonl(number) } };
}

uint32_t address_number(const struct in6_addr *address)
{
        return IN6_IS_ADDR_V4MAPPED(address) ? ntohl(address->s6_addr32[3]) : 0;
}

bool address_has_prefix(const struct in6_addr *address, const struct in6_addr *prefix, unsigned bits)
{
        unsigned whole = bits / 8, rest = bits % 8;

        return memcmp(address, prefix, whole) == 0 &&
               (!rest || (address->s6_addr[whole] ^ prefix->s6_addr[whole]) >> (8 - rest) == 0);
}

static bool ipv4_is_public(const uint8_t *bytes)
{
        static const struct {
                uint8_t start[4];
                unsigned bits;
        } reserved[] = {
                { { 0 }, 8 },         { { 10 }, 8 },       { { 100, 64 }, 10 },   { { 127 }, 8 },
                { { 169, 254 }, 16 }, { { 172, 16 }, 12 }, { { 192, 0, 0 }, 24 }, { { 192, 168 }, 16 },
                { { 198, 18 }, 15 },  { { 224 }, 3 },
        };
        uint32_t address, start;

        memcpy(&address, bytes, sizeof address);
        for (size_t i = 0; i < COUNT(reserved); i++) {
                memcpy(&start, reserved[i].start, sizeof start);
                if (ntohl(address ^ start) >> (32 - reserved[i].bits) == 0)
                        return false;
        }
        return true;
}

bool address_is_public(const struct in6_addr *address)
{
        static const struct in6_addr nat64 = { .s6_addr = { 0x00, 0x64, 0xff, 0x9b } };
        static const struct in6_addr six_to_four = { .s6_addr = { 0x20, 0x02 } };
        static const struct in6_addr global = { .s6_addr = { 0x20 } };

        if (IN6_IS_ADDR_V4MAPPED(address) || address_has_prefix(address, &nat64, 96))
                return ipv4_is_public(address->s6_addr + 12);
        if (address_has_prefix(address, &six_to_four, 16))
                return ipv4_is_public(address->s6_addr + 2);
        return address_has_prefix(address, &global, 3);
}

bool address_is_loopback(const struct in6_addr *address)
{
        return address_number(address) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET || IN6_IS_ADDR_LOOPBACK(address);
}

bool address_is_localhost(const struct in6_addr *address)
{
        return address_number(address) == INADDR_LOOPBACK || IN6_IS_ADDR_LOOPBACK(address);
}

union socket_address socket_address_of(const struct in6_addr *address, uint16_t port)
{
        union socket_address socket = { .ipv6 = { .sin6_family = AF_INET6, .sin6_port = htons(port) } };

        if (IN6_IS_ADDR_V4MAPPED(address)) {
                socket.ipv4.sin_family = AF_INET;
                socket.ipv4.sin_addr.s_addr = address->s6_addr32[3];
        } else {
                socket.ipv6.sin6_addr = *address;
        }
        return socket;
}

struct in6_addr address_of_socket(const union socket_address *socket, uint16_t *port)
{
        *port = ntohs(socket->ipv4.sin_port);
        return socket->any.sa_family == AF_INET6 ? socket->ipv6.sin6_addr
                                                 : address_of_number(ntohl(socket->ipv4.sin_addr.s_addr));
}

int open_local_socket(int family, int type)
{
        int fd = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

        /* A host's default may be BBR, whose pacing costs a timer for each packet and gains nothing here. */
        if (fd >= 0 && type == SOCK_STREAM)
                setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
        return fd;
}

int open_bound_socket(int type, const struct in6_addr *address, uint16_t port)
{
        union socket_address local = socket_address_of(address, port);
        scoped_fd int fd = open_local_socket(local.any.sa_family, type);

        TRY(fd);
        /* A new IPv6 address becomes usable only a moment later. */
        if (local.any.sa_family == AF_INET6)
                TRY(setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &(int){ 1 }, sizeof(int)));
        /* Connections that have ended must not keep the port from its next listener. */
        if (type == SOCK_STREAM)
                TRY(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)));
        TRY(bind(fd, &local.any, sizeof local));
        return type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0 ? -1 : take_fd(&fd);
}
