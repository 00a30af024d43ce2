/* The last steps into a sandbox, which every process in it inherits. */
#pragma once

#include "broker/order.h"

/* Sets no_new_privs, and installs the seccomp filter with the order's sets of rules. If they need
 * a broker, each worker installs the filter instead. */
int install_filter(const struct broker_order *order, cloche_error *error);

/* The value with which this process passes the filter; see filter_compile. No worker can read it. */
uint64_t supervisor_password(void);

/* After install_filter: gives up every capability for good. */
int give_up_privileges(bool host_network, cloche_error *error);

/* The slow part of give_up_privileges. A process can do it for its children and still keep its own
 * capabilities. Sets errno. */
int empty_bounding_set(void);

/* Whether a worker on the host's network is kept from the host's abstract sockets. */
bool can_shut_out_abstract_sockets(void);
