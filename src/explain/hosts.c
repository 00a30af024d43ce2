/* The hosts and ports that the worker could not reach. Nothing is looked up or contacted for this. */
#include "base/file.h"
#include "explain/inquiry.h"

/* Which ports of the loopback have a server on the host and none in the sandbox. */
struct ports {
        bool are_known;
        bool only_host_serves[UINT16_MAX + 1];
};

/* A line of the table has "ADDRESS:PORT ADDRESS:PORT STATE" in hex. A listener has no peer, and the state 0A.
 */
static void note_listeners(const char *table, const char *no_peer, struct ports *ports)
{
        scoped_buffer struct buffer text = { 0 };
        const size_t port_size = strlen("FFFF");

        if (read_file(table, 256 * MIB, &text, NULL) < 0 || text.size < port_size)
                return;
        for (const char *peer = text.data + port_size; (peer = strstr(peer, no_peer)); peer++)
                ports->only_host_serves[(uint16_t)strtoul(peer - port_size, NULL, 16)] = true;
}

static void learn_ports(const struct inquiry *inquiry, struct ports *ports)
{
        note_listeners("/proc/net/tcp", " 00000000:0000 0A", ports);
        note_listeners("/proc/net/tcp6", " 00000000000000000000000000000000:0000 0A", ports);
        list_each (sighting, &inquiry->sightings)
                if (sighting->deed == DEED_SERVE)
                        ports->only_host_serves[(uint16_t)strtoul(sighting->text, NULL, 10)] = false;
        list_each (door, &inquiry->plan->network.setup.doors)
                if (address_is_loopback(&door->address))
                        ports->only_host_serves[door->port] = false;
        ports->are_known = true;
}

static void deny_port(struct inquiry *inquiry, struct ports *ports, uint16_t number)
{
        if (!ports->are_known)
                learn_ports(inquiry, ports);
        if (ports->only_host_serves[number])
                deny(inquiry, DENIED_HOST, arena_format(inquiry->arena, "localhost:%u", number),
                     .remedy = { "allow-port", .value = arena_format(inquiry->arena, "%u", number) });
}

/* A cloud hands out the machine's own credentials there. */
static bool is_metadata_service(const char *host)
{
        static const char *const services[] = { "169.254.*",    "100.100.100.200", "168.63.129.16",
                                                "*fd00:ec2::*", "*fd20:ce::*",     "metadata",
                                                "metadata.*",   "instance-data*",  NULL };

        return matches_any(host, services);
}

/* `text` is HOST[:PORT]. */
static void deny_host(struct inquiry *inquiry, struct ports *ports, const char *text)
{
        struct arena *arena = inquiry->arena;
        struct endpoint target;

        if (!endpoint_parse(bytes_of(text), &target))
                return;
        const char *host = arena_string(arena, target.host);
        bool has_usual_port = !target.port || target.port == 80 || target.port == 443;
        const char *grant = has_usual_port ? host : arena_format(arena, "%s:%u", host, target.port);

        if (is_metadata_service(host))
                deny(inquiry, DENIED_CREDENTIAL, host, .note = "a cloud's metadata service");
        else if (!host_is_loopback(host))
                deny(inquiry, DENIED_HOST, grant, .remedy = { "allow-host", .value = grant });
        else if (target.port)
                deny_port(inquiry, ports, target.port);
}

/* A resolver tries a name with each of its search domains too. */
static bool has_search_domain(const string_list *sorted_names, struct arena *arena, const char *name)
{
        for (const char *dot = name; (dot = strchr(dot + 1, '.'));) {
                const char *start = arena_copy(arena, (struct bytes){ name, (size_t)(dot - name) });

                /* A name without a dot, such as "db", must not swallow db.example.org. */
                if (strchr(start, '.') && sorted_has(sorted_names, start))
                        return true;
        }
        return false;
}

static void judge_names(struct inquiry *inquiry, struct ports *ports)
{
        string_list names = { 0 };

        list_each (sighting, &inquiry->sightings)
                if (sighting->deed == DEED_ASK_FOR_NAME && !ends_with(sighting->text, ".arpa"))
                        list_add(inquiry->arena, &names, sighting->text);
        list_sort_unique(&names);
        list_each (name, &names)
                if (!has_search_domain(&names, inquiry->arena, *name))
                        deny_host(inquiry, ports, *name);
}

static bool is_reachable(const struct network *network, const char *text)
{
        const struct in6_addr own = address_of_number(OWN_ADDRESS);
        struct endpoint target;
        struct in6_addr address;

        if (!endpoint_parse(bytes_of(text), &target) || !host_address(target.host, &address))
                return true;
        /* The relay knows which names those stand for, and keeps its own list. */
        bool is_relays = network->setup.resolves && address_has_prefix(&address, &own, 96 + OWN_PREFIX_BITS);
        return is_relays || grants_allow_name(&network->hosts, &target);
}

void judge_hosts(struct inquiry *inquiry, const json_t *refused)
{
        struct ports *ports = arena_allocate(inquiry->arena, sizeof *ports);

        if (!ports || inquiry->plan->host_network)
                return;
        judge_names(inquiry, ports);
        list_each (sighting, &inquiry->sightings)
                if (sighting->deed == DEED_CONNECT && !is_reachable(&inquiry->plan->network, sighting->text))
                        deny_host(inquiry, ports, sighting->text);
        for (size_t i = 0; i < json_array_size(refused); i++) {
                const json_t *row = json_array_get(refused, i);
                const char *kind = json_string_value(json_object_get(row, "kind"));
                const char *name =
                        arena_string(inquiry->arena, json_string_value(json_object_get(row, "name")));

                if (same(kind, "host"))
                        deny_host(inquiry, ports, name);
                else
                        deny(inquiry, DENIED_HOST, name,
                             .note = same(kind, "agent")
                                             ? "a worker can only list the ssh agent's keys and sign"
                                             : "not among the routes of its --relay");
        }
}
