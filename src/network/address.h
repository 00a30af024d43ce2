/* Addresses of both families as one type, with IPv4 mapped into IPv6, and their sockets. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>

enum {
        LOOPBACK_INDEX = 1, /* of that interface, in every network namespace */
};

union socket_address {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
};

/* IPv4, in the host's byte order. An IPv6 address has the number 0. */
struct in6_addr address_of_number(uint32_t number);
uint32_t address_number(const struct in6_addr *address);

bool address_has_prefix(const struct in6_addr *address, const struct in6_addr *prefix, unsigned bits);
bool address_is_public(const struct in6_addr *address);
bool address_is_loopback(const struct in6_addr *address);

/* 127.0.0.1 or ::1, and not the rest of the loopback. */
bool address_is_localhost(const struct in6_addr *address);

union socket_address socket_address_of(const struct in6_addr *address, uint16_t port);
struct in6_addr address_of_socket(const union socket_address *socket, uint16_t *port);

/* For traffic that stays on this machine. Both are non-blocking, and give -1 with errno set. The second
 * listens if it is for streams. */
int open_local_socket(int family, int type);
int open_bound_socket(int type, const struct in6_addr *address, uint16_t port);
