/* Ports for TCP in a sandbox that is not on the host's network. If the host has the port that a worker asks
 * for, the socket is moved to a free one. The broker leads the sandbox's connections there.
 *
 * SO_REUSEPORT is never set in truth. A server of the host's could share the port, and each would get the
 * other's connections. So a worker's second socket on a port is moved too. */
#pragma once

#include "broker/landlock/copies.h"

verdict bind_on_loopback(struct socket_copy *copy, const union socket_address *address);
verdict listen_on_loopback(const struct call *call, struct socket_copy *copy);
