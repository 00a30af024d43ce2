/* Unix sockets. A path must be granted, and abstract names are the sandbox's own. */
#pragma once

#include "broker/landlock/message.h"

verdict bind_locally(const struct call *call, const struct socket_copy *copy, struct address address);
verdict connect_locally(const struct call *call, const struct socket_copy *copy, struct address address);

/* For datagrams. The first sets errno. */
int prepare_local_twin(int twin);
verdict send_locally(const struct call *call, const struct socket_copy *copy, struct datagram *datagram);
