/* The workers' own TCP servers. They are on the host's loopback, among the host's. */
#pragma once

#include "broker/landlock/copies.h"

/* For a socket that has just begun to listen. Sets errno. */
int note_server(const struct socket_copy *copy);

/* Whether one of them gets a connection to this address. */
bool has_own_server(const struct in6_addr *address, uint16_t port);
