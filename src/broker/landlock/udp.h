/* UDP for a sandbox that is not on the host's network. It reaches its own sockets and its resolver.
 *
 * The twin has the address that the worker asks for, so that receivers see it as the sender's. The socket
 * itself gets some free port on all addresses, its inbox, and shares that with nobody. The broker sends only
 * to an inbox whose socket it holds meanwhile, so no datagram can reach a socket of the host's. */
#pragma once

#include "broker/landlock/message.h"

/* Sets errno. */
int prepare_udp_twin(int twin);

verdict bind_udp(struct socket_copy *copy, const union socket_address *address);
verdict connect_udp(struct socket_copy *copy, const union socket_address *address);
verdict send_udp(const struct call *call, struct socket_copy *copy, const struct datagram *datagram);

/* The address that the worker takes its socket to have. */
union socket_address name_of_udp_socket(const struct socket_copy *copy);

/* Whether any datagram may show another port than its sender asked for, and the cure for one. */
bool has_moved_udp_ports(void);
void restore_sender(union socket_address *sender);
