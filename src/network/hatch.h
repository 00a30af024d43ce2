/* The doors of a sandbox that has no network namespace. A listener there would serve the whole host, so there
 * is none. The broker makes each connection itself, and passes its far end to the helper through the hatch.
 */
#pragma once

#include "network/dns.h"
#include "network/doors.h"

struct hatch {
        const struct network_setup *setup;
        int connections, questions; /* sockets to the helper, or -1 */
};

/* In place of network_listen. */
int hatch_open(int handover, const struct network_setup *setup, struct hatch *hatch, cloche_error *error);

/* Whether a door has the address and port of `dialled`. If so, that gets the door's kind and index. */
bool hatch_find_door(const struct hatch *hatch, struct door *dialled);

/* The caller keeps its copy of the connection. Returns 0 or -1. */
int hatch_pass(const struct hatch *hatch, struct door dialled, int connection);

/* For an address without a door. If it is an allowed name's, has the helper report it and gives true. */
bool hatch_knock(const struct hatch *hatch, struct door dialled);

/* Tells the helper that a port at this address of `localhost` now has a server, which is at `on_host`. */
void hatch_announce(const struct hatch *hatch, const struct in6_addr *address, uint16_t port,
                    uint16_t on_host);

bool hatch_resolves_at(const struct hatch *hatch, const struct in6_addr *address, uint16_t port);

/* Turns a DNS question into the helper's answer. Gives that one's size, or -1 if there is none. */
ssize_t hatch_ask(const struct hatch *hatch, uint8_t packet[DNS_PACKET_SIZE], size_t size);

/* Has the helper answer the DNS questions on a TCP connection, until that ends. */
void hatch_resolve(const struct hatch *hatch, int connection);
