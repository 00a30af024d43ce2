/* Connections whose bytes are passed on unread. */
#pragma once

#include "relay/settings.h"

void tunnel_to_port(const struct settings *settings, int worker, uint16_t port);

/* Serves the connection if it starts with CONNECT or stays silent. Otherwise it gives false and has read
 * nothing. A server library would read past the request's head, into the tunnel's first bytes. */
bool tunnel_if_asked(const struct settings *settings, int worker);
