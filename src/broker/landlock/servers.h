/* The workers' own TCP servers. They are on the host's loopback, among the host's.
 *
 * A worker can close its server while a connection to it is still being tried, and the host's next server on
 * that port would get it. So each has a keeper, a socket of the broker's that is bound beside it. While a
 * connection is tried, the keeper lets nobody else listen there. */
#pragma once

#include "broker/landlock/copies.h"

/* For a socket that has just begun to listen. Takes the keeper over. Sets errno. */
int note_server(const struct call *call, const struct socket_copy *copy, int *keeper);

/* Finds the one that gets a connection to this address and port. Gives its port on the host, or 0. That port
 * stays the sandbox's until release_server. */
uint16_t hold_server(const struct in6_addr *address, uint16_t port, ino_t *held);
void release_server(ino_t held);

/* Whether one of them has some of `wanted`, and may not share it with `copy`. */
bool has_rival_server(const struct socket_copy *copy, const struct own_port *wanted);

/* If the socket with the inode of `copy` is one of them, fills in its port and its sharing. */
bool recall_server(struct socket_copy *copy);
