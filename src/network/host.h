/* Host names and addresses, and which of them an allowlist lets through. */
#pragma once

#include "base/arena.h"
#include "network/address.h"

enum {
        HOST_SIZE = 254,
};

struct endpoint {
        char host[HOST_SIZE]; /* in lower case without a final dot; an address in its usual spelling */
        uint16_t port;        /* 0 if none was named */
};

struct host_grant {
        const char *text; /* normalised; first, so that compare_strings sorts grants */
        const char *host;
        uint16_t port; /* 0 for 80 and 443 */
        bool wildcard; /* the names below `host`, and not itself */
};

typedef LIST(struct host_grant) host_grant_list;

bool parse_port(const char *text, uint16_t *port);

/* HOST[:PORT], with an IPv6 address in brackets. */
bool endpoint_parse(struct bytes text, struct endpoint *endpoint);
bool endpoint_equals(const struct endpoint *a, const struct endpoint *b);

/* Takes the host of an endpoint. IPv4 comes back mapped into IPv6. */
bool host_address(const char *host, struct in6_addr *address);
void host_of_address(const struct in6_addr *address, char *host);

bool host_is_below(const char *host, const char *domain);
bool host_is_loopback(const char *host);

int host_grant_parse(struct arena *arena, const char *text, struct host_grant *grant, cloche_error *error);

bool grant_covers_port(const struct host_grant *grant, uint16_t port);
bool grants_allow_name(const host_grant_list *grants, const struct endpoint *target);
bool grants_have_wildcard_for(const host_grant_list *grants, const char *host);

/* Whether an allowed `target` may be reached at an address that it resolved to. */
bool grants_allow_address(const host_grant_list *grants, const struct endpoint *target,
                          const struct in6_addr *address);
