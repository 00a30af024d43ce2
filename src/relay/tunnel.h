/* Passing bytes both ways without reading them. */
#pragma once

#include "network/protocol.h"
#include "relay/connection.h"

/* Along the connection's course. A worker that has asked with CONNECT gets an answer first. */
void tunnel_out(struct connection *connection, bool asked);

/* A worker's port, as it is found at each address of `localhost`. */
struct inner_port {
        uint16_t ipv4, ipv6;
};

/* From the host's connection, which is the upstream, to a port of the worker's. Takes the sockets. */
void tunnel_in(struct connection *connection, struct inner_sockets sockets, struct inner_port port);

/* To the caller's ssh agent. */
void tunnel_to_agent(struct connection *connection);
