#include "network/doors.h"

#include "base/span.h"
#include "network/network.h"

static void add_name(struct arena *arena, struct network *network, const char *host)
{
        struct in6_addr address;

        if (!host_address(host, &address) && !host_is_loopback(host))
                list_add(arena, &network->names, arena_string(arena, host));
}

bool network_inner_address(const struct network *network, const char *host, struct in6_addr *address)
{
        const string_list *names = &network->names;

        if (host_address(host, address))
                return true;
        const char **name = names->count
                                    ? bsearch(&host, names->items, names->count, sizeof host, compare_strings)
                                    : NULL;
        *address = address_of_number(name ? FIRST_EXACT_ADDRESS + (uint32_t)(name - names->items)
                                          : INADDR_LOOPBACK);
        return name || host_is_loopback(host);
}

/* No interface can have any other kind of address, so those are reached only through the proxy. */
static bool is_unicast(const struct in6_addr *address)
{
        if (IN6_IS_ADDR_V4MAPPED(address))
                return address->s6_addr[12] != 0 && address->s6_addr[12] < 224;
        return !IN6_IS_ADDR_UNSPECIFIED(address) && !IN6_IS_ADDR_MULTICAST(address) &&
               !IN6_IS_ADDR_LINKLOCAL(address);
}

/* `host` is NULL for the names below a wildcard. */
static void add_door(struct arena *arena, struct network *network, const char *host, uint16_t port)
{
        struct door door = { DOOR_HOST, address_of_number(FIRST_WILDCARD_ADDRESS), .port = port };

        if ((!host || network_inner_address(network, host, &door.address)) && is_unicast(&door.address))
                list_add(arena, &network->setup.doors, door);
}

static void add_doors(struct arena *arena, struct network *network)
{
        list_each (port, &network->ports)
                add_door(arena, network, "localhost", *port);
        list_each (relay, &network->relays)
                add_door(arena, network, relay->endpoint.host, relay->endpoint.port);
        list_each (grant, &network->hosts) {
                const char *host = grant->wildcard ? NULL : grant->host;

                add_door(arena, network, host, grant->port ?: 80);
                if (!grant->port)
                        add_door(arena, network, host, 443);
        }
}

/* A published port must not be a door too, or a connection would go in and straight out again. */
static int check_published_ports_are_free(const struct network *network, cloche_error *error)
{
        list_each (publication, &network->publications)
                list_each (door, &network->setup.doors)
                        if (door->port == publication->inner && address_is_localhost(&door->address))
                                return fail(
                                        error,
                                        "port %u of the worker's loopback leads to the host, and so cannot "
                                        "be published; let the worker listen on another",
                                        door->port);
        return 0;
}

int plan_doors(struct arena *arena, struct network *network, cloche_error *error)
{
        struct network_setup *setup = &network->setup;

        setup->resolves = network->hosts.count;
        list_each (grant, &network->hosts)
                if (!grant->wildcard)
                        add_name(arena, network, grant->host);
        list_each (relay, &network->relays) {
                add_name(arena, network, relay->endpoint.host);
                setup->resolves |= !host_is_loopback(relay->endpoint.host);
                setup->trusts |= relay->secure;
        }
        list_sort_unique(&network->names);
        add_doors(arena, network);
        setup->lends_agent = network->options.ssh_agent;
        setup->publishes = network->publications.count;
        setup->needed = setup->doors.count || setup->resolves || setup->lends_agent || setup->publishes;
        return check_published_ports_are_free(network, error);
}

static int compare_doors(const void *left, const void *right)
{
        const struct door *a = left, *b = right;

        return a->port - b->port ?: memcmp(&a->address, &b->address, sizeof a->address);
}

void sort_doors(struct network_setup *setup)
{
        size_t count = 0;

        list_sort(&setup->doors, compare_doors);
        list_each (door, &setup->doors)
                if (!count || compare_doors(&setup->doors.items[count - 1], door))
                        setup->doors.items[count++] = *door;
        setup->doors.count = count;
}

static bool is_granted_name(const struct network *network, struct bytes word)
{
        struct endpoint name;
        struct in6_addr address;

        return endpoint_parse(word, &name) && !host_is_loopback(name.host) &&
               (network_inner_address(network, name.host, &address) ||
                grants_have_wildcard_for(&network->hosts, name.host));
}

static struct bytes next_word(const char **at, const char *end)
{
        const char *start = skip_over(*at, end, " \t\r");

        *at = skip_to(start, end, " \t\r");
        return (struct bytes){ start, (size_t)(*at - start) };
}

/* Gives whether it has left a name out. */
static bool filter_line(const struct network *network, const char *at, const char *end, struct buffer *kept)
{
        struct bytes address = next_word(&at, end);
        bool is_own = (address.size > 4 && after(address.data, "127.")) ||
                      (address.size == 3 && after(address.data, "::1"));
        /* The usual names of IPv6's multicast groups, which are no hosts. */
        bool is_group = address.size > 2 && (after(address.data, "ff0") || after(address.data, "fe00"));
        bool dropped = false;

        for (struct bytes name; (name = next_word(&at, end)).size;)
                if ((is_own || is_group) && !is_granted_name(network, name))
                        buffer_format(kept, "%.*s %.*s\n", (int)address.size, address.data, (int)name.size,
                                      name.data);
                else
                        dropped = true;
        return dropped;
}

const char *network_filter_hosts(struct arena *arena, const struct network *network, struct bytes text)
{
        scoped_buffer struct buffer kept = { 0 };
        const char *end = text.data + text.size;
        bool dropped = false;

        for (const char *line = text.data; line < end; line = skip_over(skip_to(line, end, "\n"), end, "\n"))
                dropped |= filter_line(network, line, skip_to(line, end, "#\n"), &kept);
        arena->exhausted |= kept.exhausted;
        return dropped ? arena_copy(arena, buffer_bytes(&kept)) : NULL;
}
