/* Connections from a sandbox that is not on the host's network. It reaches its own servers and its doors. */
#pragma once

#include "broker/landlock/copies.h"

verdict connect_on_loopback(const struct call *call, struct socket_copy *copy,
                            const union socket_address *address);

/* For a connection that is in progress, on any network. Answers the call, and waits for the outcome. */
verdict see_connection_through(const struct call *call, const struct socket_copy *copy);
