/* Multicast for a sandbox that is not on the host's network. */
#pragma once

#include "broker/call.h"

/* For setsockopt. On any interface but the loopback, the kernel would announce the group's address to one of
 * the host's networks. */
verdict join_on_loopback(struct call *call);
