/* A datagram can carry its address in memory, where no filter sees it. So a worker's socket for datagrams can
 * only receive, except UDP on the host's network. The broker sends for it from a second socket, its twin. */
#pragma once

#include "broker/landlock/copies.h"

/* For a new socket. Sets errno. */
int make_twin(struct socket_copy *copy);
