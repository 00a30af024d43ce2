/* The last steps into a sandbox, which every process in it inherits. */
#pragma once

#include "base/error.h"

/* Gives up every capability for good, and installs the seccomp filter. */
int confine(bool host_network, cloche_error *error);

/* Whether a worker on the host's network is kept from the host's abstract sockets. */
bool can_shut_out_abstract_sockets(void);
