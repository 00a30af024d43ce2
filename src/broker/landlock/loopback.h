/* TCP for a sandbox that is not on the host's network. It reaches its own servers and its doors. */
#pragma once

#include "broker/landlock/copies.h"

verdict bind_on_loopback(const struct socket_copy *copy, const union socket_address *address, socklen_t size);
verdict connect_on_loopback(const struct call *call, struct socket_copy *copy,
                            const union socket_address *address);
