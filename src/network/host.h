/* Host names and addresses, and which of them an allowlist lets through. */
#pragma once

#include <netinet/in.h>

#include "base/arena.h"

enum {
        HOST_SIZE = 254,
};

struct endpoint {
        char host[HOST_SIZE]; /* in lower case without a final dot; an address in its usual spelling */
        uint16_t port;        /* 0 if none was named */
};

struct host_grant {
        const char *text; /* normalised */
        const char *host;
        uint16_t port; /* 0 for 80 and 443 */
        bool wildcard; /* the names below `host`, and not itself */
};

typedef LIST(struct host_grant) host_grant_list;

bool parse_port(const char *text, uint16_t *port);

/* HOST[:PORT], with an IPv6 address in brackets. */
bool endpoint_parse(struct bytes text, struct endpoint *endpoint);

/* Takes the host of an endpoint. IPv4 comes back mapped into IPv6. */
bool host_address(const char *host, struct in6_addr *address);
struct in6_addr address_of_ipv4(struct in_addr ipv4);
bool address_has_prefix(const struct in6_addr *address, const struct in6_addr *prefix, unsigned bits);

bool host_is_below(const char *host, const char *domain);
bool host_is_loopback(const char *host);

int host_grant_parse(struct arena *arena, const char *text, struct host_grant *grant, cloche_error *error);

bool grants_allow_name(const host_grant_list *grants, const struct endpoint *target);

/* Whether an allowed `target` may be reached at an address that it resolved to. */
bool grants_allow_address(const host_grant_list *grants, const struct endpoint *target,
                          const struct in6_addr *address);
