/* From the options to grants and variables. */
#include "network/network.h"

#define OWN_LOOPBACK "localhost,127.0.0.1,::1"

enum {
        /* Below the range that the kernel hands out, and away from what development servers pick. */
        FIRST_OWN_PORT = 29180,
        MOST_PUBLICATIONS = 64,
};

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
        list_sort(&network->hosts, compare_strings);
        return 0;
}

static int resolve_quiet_hosts(struct arena *arena, struct network *network, cloche_error *error)
{
        struct endpoint quiet;

        list_each (text, &network->options.quiet_hosts) {
                if (!endpoint_parse(bytes_of(*text), &quiet) || quiet.port)
                        return fail(error,
                                    "--quiet-host takes one name, without a port; write it as example.org");
                list_add(arena, &network->quiet_hosts, arena_string(arena, quiet.host));
        }
        return 0;
}

bool network_grants_port(const struct network *network, uint16_t port)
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
                if (!network_grants_port(network, port))
                        list_add(arena, &network->ports, port);
        }
        list_sort(&network->ports, compare_ports);
        return 0;
}

static int add_publication(struct arena *arena, struct network *network, const char *text,
                           cloche_error *error)
{
        const char *colon = strchr(text, ':');
        struct publication added;

        if (!parse_port(arena_copy(arena, (struct bytes){ text, strcspn(text, ":") }), &added.outer) ||
            !parse_port(colon ? colon + 1 : text, &added.inner))
                return fail(error,
                            "--publish '%s' is not [HOSTPORT:]PORT; give numbers from 1 to 65535, and no "
                            "address: it is always the host's loopback",
                            text);
        list_each (known, &network->publications)
                if (known->outer == added.outer)
                        return known->inner == added.inner
                                       ? 0
                                       : fail(error, "--publish names the host's port %u twice", added.outer);
        list_add(arena, &network->publications, added);
        list_sort(&network->publications, compare_ports);
        return 0;
}

static int resolve_relays(struct arena *arena, struct network *network, cloche_error *error)
{
        struct relay relay;

        list_each (text, &network->options.relays) {
                if (relay_parse(arena, *text, &relay, error) < 0)
                        return fail_within(error, "relay %zu", network->relays.count + 1);
                list_add(arena, &network->relays, relay);
        }
        list_each (text, &network->options.injections) {
                TRY(relay_parse_injection(arena, *text, &relay, error));
                list_add(arena, &network->relays, relay);
        }
        return 0;
}

static bool is_taken(const struct network *network, uint16_t port)
{
        list_each (door, &network->setup.doors)
                if (door->port == port)
                        return true;
        list_each (publication, &network->publications)
                if (publication->inner == port)
                        return true;
        return false;
}

static uint16_t free_port(struct network *network)
{
        while (is_taken(network, network->setup.spare_port))
                network->setup.spare_port++;
        return network->setup.spare_port;
}

/* Gives its URL. */
static const char *add_own_door(struct arena *arena, struct network *network, enum door_kind kind,
                                size_t index)
{
        uint16_t port = free_port(network);

        list_add(arena, &network->setup.doors,
                 (struct door){ kind, address_of_number(INADDR_LOOPBACK), port, (uint16_t)index });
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

/* A relay that puts the secret in the placeholder's place must be able to tell it from those of others. */
static const char *choose_placeholder(const struct network *network, const char *secret)
{
        list_each (relay, &network->relays)
                if (relay->placeholder && same(relay->secret, secret))
                        return relay->placeholder;
        return "cloche-relay-placeholder";
}

static int add_relay_variables(struct arena *arena, struct network *network, const struct relay *relay,
                               cloche_error *error)
{
        if (!list_has(&network->secrets, relay->secret)) {
                list_add(arena, &network->secrets, relay->secret);
                TRY(add_variable(arena, network, relay->secret, choose_placeholder(network, relay->secret),
                                 error));
        }
        if (!relay->url_variable)
                return 0;
        const char *url = add_own_door(arena, network, DOOR_RELAY, (size_t)(relay - network->relays.items));
        return add_variable(arena, network, relay->url_variable,
                            arena_format(arena, "%s%s", url, relay->base), error);
}

static int add_proxy(struct arena *arena, struct network *network, cloche_error *error)
{
        const char *url = add_own_door(arena, network, DOOR_PROXY, 0);
        const struct network_variable variables[] = {
                { "HTTP_PROXY", url },         { "http_proxy", url },        { "HTTPS_PROXY", url },
                { "https_proxy", url },        { "NO_PROXY", OWN_LOOPBACK }, { "no_proxy", OWN_LOOPBACK },
                { "NODE_USE_ENV_PROXY", "1" },
        };

        for (size_t i = 0; i < COUNT(variables); i++)
                TRY(add_variable(arena, network, variables[i].name, variables[i].value, error));
        return 0;
}

/* Node adds its file to its own roots. The others replace theirs, and so get the system's too. */
static void add_trust_variables(struct arena *arena, struct network *network)
{
        static const struct network_variable variables[] = {
                { "AWS_CA_BUNDLE", ROOTS_FILE },     { "CARGO_HTTP_CAINFO", ROOTS_FILE },
                { "CURL_CA_BUNDLE", ROOTS_FILE },    { "GIT_SSL_CAINFO", ROOTS_FILE },
                { JAVA_OPTIONS, JAVA_TRUST_OPTION }, { "NODE_EXTRA_CA_CERTS", AUTHORITY_FILE },
                { "PIP_CERT", ROOTS_FILE },          { "REQUESTS_CA_BUNDLE", ROOTS_FILE },
                { "SSL_CERT_FILE", ROOTS_FILE },
        };

        for (size_t i = 0; i < COUNT(variables); i++)
                list_add(arena, &network->trust_variables, variables[i]);
}

static int add_variables(struct arena *arena, struct network *network, cloche_error *error)
{
        network->setup.spare_port = FIRST_OWN_PORT;
        list_each (relay, &network->relays)
                TRY(add_relay_variables(arena, network, relay, error));
        if (network->hosts.count)
                TRY(add_proxy(arena, network, error));
        free_port(network);
        if (network->setup.trusts)
                add_trust_variables(arena, network);
        return network->options.ssh_agent ? add_variable(arena, network, "SSH_AUTH_SOCK", AGENT_SOCKET, error)
                                          : 0;
}

static int check_counts(const struct network_options *options, cloche_error *error)
{
        if (options->ports.count + options->relays.count + options->injections.count > MOST_PORTS_AND_RELAYS)
                return fail(error, "a launch can have %d ports and relays together; grant fewer",
                            MOST_PORTS_AND_RELAYS);
        if (options->publications.count > MOST_PUBLICATIONS)
                return fail(error, "a launch can publish %d ports; publish fewer", MOST_PUBLICATIONS);
        if (options->hosts.count > MOST_EXACT_NAMES)
                return fail(error, "a launch can allow %d hosts; use wildcards", MOST_EXACT_NAMES);
        return 0;
}

static int resolve(struct arena *arena, struct network *network, cloche_error *error)
{
        TRY(check_counts(&network->options, error));
        TRY(resolve_hosts(arena, network, error));
        TRY(resolve_quiet_hosts(arena, network, error));
        TRY(resolve_ports(arena, network, error));
        TRY(resolve_relays(arena, network, error));
        list_each (text, &network->options.publications)
                TRY(add_publication(arena, network, *text, error));
        TRY(plan_doors(arena, network, error));
        TRY(add_variables(arena, network, error));
        sort_doors(&network->setup);
        return 0;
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
        scoped_json json_t *published = network->publications.count ? json_array() : NULL;
        int failed = 0;

        list_each (grant, &network->hosts)
                if (grant == network->hosts.items || compare_strings(grant - 1, grant))
                        failed |= json_array_append_new(hosts, json_string(grant->text));
        list_each (port, &network->ports)
                failed |= json_array_append_new(ports, json_integer(*port));
        list_each (relay, &network->relays)
                failed |= json_array_append_new(relays, relay_describe(relay));
        list_each (each, &network->publications)
                failed |= json_array_append_new(published, json_sprintf("%u:%u", each->outer, each->inner));
        if (failed)
                return NULL;
        return json_pack("{s:O, s:O, s:O, s:O*, s:O*}", "allow_host", hosts, "allow_port", ports, "relays",
                         relays, "publish", published, "ssh_agent",
                         network->options.ssh_agent ? json_true() : NULL);
}
