/* The two changes to a sandbox's network that only netlink can make. Each gives 0, or -1 with errno set. */
#pragma once

#include "network/doors.h"

/* Makes the range for names, and the address of each door, local. */
int add_door_addresses(const struct network_setup *setup);

/* A door on a port from 1024 on would keep the worker's own server off that port. So such a door gets no
 * listener: the kernel diverts its connections to a single one, at OWN_ADDRESS and the spare port. */
bool is_divertible(const struct door *door);
int divert_doors(const struct network_setup *setup);
