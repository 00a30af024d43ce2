/* The hosts and ports that the worker could not reach. Nothing is looked up or contacted for this. */
#include "base/file.h"
#include "explain/inquiry.h"

/* Whether a line of /proc/net/tcp has a local address that ends in the port, no peer, and the state LISTEN.
 */
static bool lists_listener(struct arena *arena, const char *table, uint16_t port)
{
        const char *no_peer = ends_with(table, "6") ? "00000000000000000000000000000000" : "00000000";
        scoped_buffer struct buffer text = { 0 };

        return read_file(table, 256 * MIB, &text, NULL) == 0 &&
               strstr(buffer_bytes(&text).data, arena_format(arena, ":%04X %s:0000 0A", port, no_peer));
}

static bool worker_served(const struct inquiry *inquiry, const char *port)
{
        list_each (sighting, &inquiry->sightings)
                if (sighting->deed == DEED_SERVE && same(sighting->text, port))
                        return true;
        list_each (door, &inquiry->plan->network.setup.doors)
                if (door->port == strtol(port, NULL, 10) && address_is_loopback(&door->address))
                        return true;
        return false;
}

static void deny_port(struct inquiry *inquiry, uint16_t number)
{
        struct arena *arena = inquiry->arena;
        const char *port = arena_format(arena, "%u", number);

        if ((lists_listener(arena, "/proc/net/tcp", number) ||
             lists_listener(arena, "/proc/net/tcp6", number)) &&
            !worker_served(inquiry, port))
                deny(inquiry, DENIED_HOST, arena_format(arena, "localhost:%s", port),
                     .remedy = { "allow-port", port });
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
static void deny_host(struct inquiry *inquiry, const char *text)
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
                deny(inquiry, DENIED_HOST, grant, .remedy = { "allow-host", grant });
        else if (target.port)
                deny_port(inquiry, target.port);
}

/* A resolver tries a name with each of its search domains too. */
static bool has_search_domain(const string_list *sorted_names, struct arena *arena, const char *name)
{
        for (const char *dot = name; (dot = strchr(dot + 1, '.'));) {
                const char *start = arena_copy(arena, (struct bytes){ name, (size_t)(dot - name) });

                if (bsearch(&start, sorted_names->items, sorted_names->count, sizeof start, compare_strings))
                        return true;
        }
        return false;
}

static void judge_names(struct inquiry *inquiry)
{
        string_list names = { 0 };

        list_each (sighting, &inquiry->sightings)
                if (sighting->deed == DEED_ASK_FOR_NAME && !ends_with(sighting->text, ".arpa"))
                        list_add(inquiry->arena, &names, sighting->text);
        list_sort_unique(&names);
        list_each (name, &names)
                if (!has_search_domain(&names, inquiry->arena, *name))
                        deny_host(inquiry, *name);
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
        if (inquiry->plan->host_network)
                return;
        judge_names(inquiry);
        list_each (sighting, &inquiry->sightings)
                if (sighting->deed == DEED_CONNECT && !is_reachable(&inquiry->plan->network, sighting->text))
                        deny_host(inquiry, sighting->text);
        for (size_t i = 0; i < json_array_size(refused); i++) {
                const json_t *row = json_array_get(refused, i);
                const char *kind = json_string_value(json_object_get(row, "kind"));
                const char *name =
                        arena_string(inquiry->arena, json_string_value(json_object_get(row, "name")));

                if (same(kind, "host"))
                        deny_host(inquiry, name);
                else
                        deny(inquiry, DENIED_HOST, name,
                             .note = same(kind, "agent")
                                             ? "a worker can only list the ssh agent's keys and sign"
                                             : "not among the routes of its --relay");
        }
}
