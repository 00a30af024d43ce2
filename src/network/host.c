#include "network/host.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "base/scoped.h"

#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-_"

bool parse_port(const char *text, uint16_t *port)
{
        uint64_t number;

        if (!parse_count(text, &number) || number < 1 || number > UINT16_MAX)
                return false;
        *port = (uint16_t)number;
        return true;
}

static bool normalise_ipv6(const char *text, char *host)
{
        struct in6_addr address;

        if (inet_pton(AF_INET6, text, &address) != 1)
                return false;
        host_of_address(&address, host);
        return true;
}

static bool normalise_name(char *name, char *host)
{
        size_t size = strlen(name);
        struct in_addr address;

        if (size && name[size - 1] == '.')
                name[--size] = '\0';
        for (const char *label = name; label <= name + size;) {
                size_t length = strspn(label, LABEL_CHARACTERS);

                if (length == 0 || length > 63 || (label[length] && label[length] != '.'))
                        return false;
                label += length + 1;
        }
        /* Resolvers read 0x7f.1 and 2130706433 as addresses too. */
        if (inet_aton(name, &address))
                return inet_ntop(AF_INET, &address, host, HOST_SIZE);
        return snprintf(host, HOST_SIZE, "%s", name) < HOST_SIZE;
}

bool endpoint_parse(struct bytes text, struct endpoint *endpoint)
{
        char copy[HOST_SIZE + sizeof ".:65535"] = "";

        if (text.size >= sizeof copy)
                return false;
        for (size_t i = 0; i < text.size; i++)
                copy[i] = (char)(text.data[i] >= 'A' && text.data[i] <= 'Z' ? text.data[i] | 0x20
                                                                            : text.data[i]);
        char *bracket = copy[0] == '[' ? strchr(copy, ']') : NULL;
        char *end = bracket ? bracket + 1 : strchrnul(copy, ':');

        endpoint->port = 0;
        if (*end && (*end != ':' || !parse_port(end + 1, &endpoint->port)))
                return false;
        *(bracket ? bracket : end) = '\0';
        return bracket ? normalise_ipv6(copy + 1, endpoint->host) : normalise_name(copy, endpoint->host);
}

bool host_address(const char *host, struct in6_addr *address)
{
        char bare[INET6_ADDRSTRLEN];
        struct in_addr ipv4;

        if (inet_pton(AF_INET, host, &ipv4) == 1) {
                *address = address_of_number(ntohl(ipv4.s_addr));
                return true;
        }
        return sscanf(host, "[%45[^]]", bare) == 1 && inet_pton(AF_INET6, bare, address) == 1;
}

void host_of_address(const struct in6_addr *address, char *host)
{
        char bare[INET6_ADDRSTRLEN];

        if (IN6_IS_ADDR_V4MAPPED(address))
                inet_ntop(AF_INET, address->s6_addr + 12, host, HOST_SIZE);
        else
                snprintf(host, HOST_SIZE, "[%s]", inet_ntop(AF_INET6, address, bare, sizeof bare));
}

bool endpoint_equals(const struct endpoint *a, const struct endpoint *b)
{
        return a->port == b->port && same(a->host, b->host);
}

bool host_is_below(const char *host, const char *domain)
{
        size_t size = strlen(host), domain_size = strlen(domain);
        struct in6_addr address;

        return size > domain_size && host[size - domain_size - 1] == '.' && ends_with(host, domain) &&
               !host_address(host, &address);
}

bool host_is_loopback(const char *host)
{
        struct in6_addr address;

        if (!host_address(host, &address))
                return same(host, "localhost") || host_is_below(host, "localhost");
        return address_is_loopback(&address);
}

int host_grant_parse(struct arena *arena, const char *text, struct host_grant *grant, cloche_error *error)
{
        const char *domain = after(text, "*.");
        struct in6_addr address;
        struct endpoint endpoint;

        /* The text is not quoted, since a URL may hold a password. */
        if (strpbrk(text, "/@"))
                return fail(error, "--allow-host takes a host and not a URL; write it as example.org[:PORT]");
        if (!endpoint_parse(bytes_of(domain ? domain : text), &endpoint) ||
            (domain && host_address(endpoint.host, &address)))
                return fail(error,
                            "--allow-host '%s' is not a host; give one for each option, in ASCII, as "
                            "example.org, *.example.org, 192.0.2.1 or [2001:db8::1], with an optional :PORT",
                            text);
        *grant = (struct host_grant){
                .text = arena_format(arena, "%s%s%s", domain ? "*." : "", endpoint.host,
                                     endpoint.port ? arena_format(arena, ":%u", endpoint.port) : ""),
                .host = arena_string(arena, endpoint.host),
                .port = endpoint.port,
                .wildcard = domain,
        };
        return 0;
}

bool grant_covers_port(const struct host_grant *grant, uint16_t port)
{
        return grant->port ? grant->port == port : port == 80 || port == 443;
}

bool grants_allow_name(const host_grant_list *grants, const struct endpoint *target)
{
        list_each (grant, grants)
                if (grant_covers_port(grant, target->port) &&
                    (grant->wildcard ? host_is_below(target->host, grant->host)
                                     : same(target->host, grant->host)))
                        return true;
        return false;
}

bool grants_have_wildcard_for(const host_grant_list *grants, const char *host)
{
        list_each (grant, grants)
                if (grant->wildcard && host_is_below(host, grant->host))
                        return true;
        return false;
}

bool grants_allow_address(const host_grant_list *grants, const struct endpoint *target,
                          const struct in6_addr *address)
{
        struct in6_addr granted;

        if (address_is_public(address))
                return true;
        /* A private address needs an exact grant, of the target's name or of that address. */
        list_each (grant, grants) {
                if (grant->wildcard || !grant_covers_port(grant, target->port))
                        continue;
                const bool names_address =
                        host_address(grant->host, &granted) && IN6_ARE_ADDR_EQUAL(&granted, address);
                if (names_address || same(target->host, grant->host))
                        return true;
        }
        return false;
}
