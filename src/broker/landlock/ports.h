/* Addresses and ports as a worker sees them. Its sockets are on the host's loopback, among the host's. */
#pragma once

#include "broker/call.h"
#include "network/address.h"

struct own_port {
        int family;
        struct in6_addr address;
        uint16_t number;
        uint16_t on_host; /* differs if the host has that number already */
        bool takes_both_families;
};

/* Where a socket is bound. `number` is 0 if it is not. Sets errno. */
int port_of_socket(int socket, struct own_port *port);

/* Whether it gets what goes to this address and number. Either of its numbers will do. */
bool port_takes(const struct own_port *port, const struct in6_addr *address, uint16_t number);
bool ports_overlap(const struct own_port *first, const struct own_port *second);

bool is_wildcard(const struct in6_addr *address);

/* 127.0.0.1 or ::1, whichever is in the family of `address`. */
struct in6_addr localhost_like(const struct in6_addr *address);

/* As address_of_socket, but a wildcard leads to the loopback. */
struct in6_addr destination_of(const union socket_address *address, uint16_t *port);

/* For a socket of this family. */
union socket_address spell_address(int family, const struct in6_addr *address, uint16_t port);

/* Fills a buffer of the caller's as getsockname does. `size_at` is where its size is. */
verdict tell_address(const struct call *call, uint64_t buffer, uint64_t size_at, const void *address,
                     socklen_t size);

/* The answer to getsockname or getpeername. */
verdict tell_name(const struct call *call, union socket_address name);

/* Binds to `wanted`, or if the host has that port to a free one. */
verdict bind_beside_host(int socket, const union socket_address *wanted);

/* setsockopt for an int. */
int set_flag(int socket, int level, int option, int value);

/* The socket then hears and reaches only this machine, whatever its addresses. It takes a capability to undo
 * that. Sets errno. */
int keep_to_loopback(int socket);
