/* Standing in for a relay's upstream, under its own name. */
#pragma once

#include "relay/connection.h"

/* Ends the worker's TLS, if the upstream has that, and then serves its requests. */
void impersonate(struct connection *connection, const struct relay *relay);
