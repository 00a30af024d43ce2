/* What the kernel lets `confine` do. */
#pragma once

#include "supervisor/supervisor.h"

/* Whether a worker on the host's network is kept from the host's abstract sockets. */
bool can_shut_out_abstract_sockets(void);
