/* A shell moves a socket to a number of its own, as for /dev/udp, and the filter misses the writes there. So
 * that number gets one end of a pair, and the broker passes datagrams between the other end and the socket.
 */
#pragma once

#include "broker/landlock/copies.h"

/* For dup2 and dup3 of a connected socket for UDP. Returns when the worker has closed its end. */
verdict pump_for_caller(const struct call *call, struct socket_copy *copy);
