/* As much of DNS as a resolver needs that knows every answer itself. */
#pragma once

#include "network/host.h"

enum {
        DNS_PORT = 53,
        DNS_PACKET_SIZE = 512,
};

struct question {
        char name[HOST_SIZE]; /* as an endpoint's host; empty if it is no host name */
        bool wants_ipv4;
        size_t size; /* of the packet up to the question's end */
};

/* False for what is not a query with one question. That gets no answer. */
bool dns_read_question(const uint8_t *packet, size_t size, struct question *question);

/* Turns the query into its answer, and gives that one's size. `address` is IPv4, or NULL if there is no such
 * name. The packet has room for DNS_PACKET_SIZE bytes. */
size_t dns_write_answer(uint8_t *packet, const struct question *question, const struct in6_addr *address);
