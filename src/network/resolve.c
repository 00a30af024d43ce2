/* From the options to ports and variables. */
#include "network/network.h"

#define PLACEHOLDER "cloche-relay-placeholder"
#define OWN_LOOPBACK "localhost,127.0.0.1,::1"

enum {
        /* Below the range that the kernel hands out, and away from what development servers pick. */
        FIRST_OWN_PORT = 29180,
        MAXIMUM_PORTS = 256,
};

static int compare_grants(const void *a, const void *b)
{
        return strcmp(((const struct host_grant *)a)->text, ((const struct host_grant *)b)->text);
}

static int compare_ports(const void *a, const void *b)
{
        return *(const uint16_t *)a - *(const uint16_t *)b;
}

/* Sorted, as are the ports, so that the order of options does not enter the identity. */
static int resolve_hosts(struct arena *arena, struct network *network, cloche_error *error)
{
        struct host_grant grant;

        list_each (text, &network->options.hosts) {
                TRY(host_grant_parse(arena, *text, &grant, error));
                list_add(arena, &network->hosts, grant);
        }
        if (network->hosts.count)
                qsort(network->hosts.items, network->hosts.count, sizeof grant, compare_grants);
        return 0;
}

static bool has_port(const struct network *network, uint16_t port)
{
        list_each (known, &network->ports)
                if (*known == port)
                        return true;
        return false;
}

static int resolve_ports(struct arena *arena, struct network *network, cloche_error *error)
{
        uint16_t port;

        list_each (text, &network->options.ports) {
                if (!parse_port(*text, &port))
                        return fail(error, "--allow-port '%s' is not a port; give one number from 1 to 65535",
                                    *text);
                if (!has_port(network, port))
                        list_add(arena, &network->ports, port);
        }
        network->granted_port_count = network->ports.count;
        if (network->ports.count)
                qsort(network->ports.items, network->ports.count, sizeof port, compare_ports);
        return 0;
}

/* Gives its URL. */
static const char *add_own_port(struct arena *arena, struct network *network)
{
        uint16_t port = FIRST_OWN_PORT;

        while (has_port(network, port))
                port++;
        list_add(arena, &network->ports, port);
        return arena_format(arena, "http://127.0.0.1:%u", port);
}

static int add_variable(struct arena *arena, struct network *network, const char *name, const char *value,
                        cloche_error *error)
{
        list_each (variable, &network->variables)
                if (same(variable->name, name))
                        return fail(error, "network grants set %s twice; give each relay its own variables",
                                    name);
        list_add(arena, &network->variables, (struct network_variable){ name, value });
        return 0;
}

static int add_relay(struct arena *arena, struct network *network, const char *text, cloche_error *error)
{
        struct relay relay;

        if (relay_parse(arena, text, &relay, error) < 0)
                return fail_within(error, "relay %zu", network->relays.count + 1);
        list_add(arena, &network->relays, relay);
        if (!list_has(&network->secrets, relay.secret)) {
                list_add(arena, &network->secrets, relay.secret);
                TRY(add_variable(arena, network, relay.secret, PLACEHOLDER, error));
        }
        const char *url = arena_format(arena, "%s%s", add_own_port(arena, network), relay.base);
        return add_variable(arena, network, relay.url_variable, url, error);
}

static int add_proxy(struct arena *arena, struct network *network, cloche_error *error)
{
        const char *url = add_own_port(arena, network);
        const struct network_variable variables[] = {
                { "HTTP_PROXY", url },         { "http_proxy", url },        { "HTTPS_PROXY", url },
                { "https_proxy", url },        { "NO_PROXY", OWN_LOOPBACK }, { "no_proxy", OWN_LOOPBACK },
                { "NODE_USE_ENV_PROXY", "1" },
        };

        for (size_t i = 0; i < COUNT(variables); i++)
                TRY(add_variable(arena, network, variables[i].name, variables[i].value, error));
        return 0;
}

static int resolve(struct arena *arena, struct network *network, cloche_error *error)
{
        if (network->options.ports.count + network->options.relays.count > MAXIMUM_PORTS)
                return fail(error, "a launch can have %d ports and relays together; grant fewer",
                            MAXIMUM_PORTS);
        TRY(resolve_hosts(arena, network, error));
        TRY(resolve_ports(arena, network, error));
        list_each (text, &network->options.relays)
                TRY(add_relay(arena, network, *text, error));
        return network->hosts.count ? add_proxy(arena, network, error) : 0;
}

int network_resolve(struct arena *arena, const struct network_options *options, struct network *network,
                    cloche_error *error)
{
        *network = (struct network){ .options = *options };
        return arena_check(arena, resolve(arena, network, error), error);
}

json_t *network_describe(const struct network *network)
{
        scoped_json json_t *hosts = json_array(), *ports = json_array(), *relays = json_array();
        int failed = 0;

        list_each (grant, &network->hosts)
                if (grant == network->hosts.items || compare_grants(grant - 1, grant))
                        failed |= json_array_append_new(hosts, json_string(grant->text));
        for (size_t i = 0; i < network->granted_port_count; i++)
                failed |= json_array_append_new(ports, json_integer(network->ports.items[i]));
        list_each (relay, &network->relays)
                failed |= json_array_append_new(relays, relay_describe(relay));
        if (failed)
                return NULL;
        return json_pack("{s:O, s:O, s:O}", "allow_host", hosts, "allow_port", ports, "relays", relays);
}
