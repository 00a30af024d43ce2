/* A worker's HTTP requests, each passed on while its answer comes back. */
#pragma once

#include "relay/connection.h"
#include "relay/policy.h"

/* Serves the connection from now on. */
void round_trips_start(struct connection *connection, const struct entrance *entrance);
