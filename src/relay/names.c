#include "relay/names.h"

#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <search.h>
#include <stdio.h>

#include "network/dns.h"
#include "relay/policy.h"

/* The names below wildcards, in the order of their addresses. When those run out, the oldest is given anew.
 */
static struct {
        char *names[WILDCARD_ADDRESSES];
        size_t next;
        void *tree; /* of pointers into `names` */
} lent;

static bool lend_address(const char *name, struct in6_addr *address)
{
        char ***known = tfind(&name, &lent.tree, compare_strings),
             **slot = known ? *known : &lent.names[lent.next];

        if (!known) {
                if (*slot)
                        tdelete(slot, &lent.tree, compare_strings);
                free(*slot);
                if (!(*slot = strdup(name)) || !tsearch(slot, &lent.tree, compare_strings)) {
                        free(take(*slot));
                        return false;
                }
                lent.next = (lent.next + 1) % WILDCARD_ADDRESSES;
        }
        *address = address_of_number(FIRST_WILDCARD_ADDRESS + (uint32_t)(slot - lent.names));
        return true;
}

static bool resolve(const struct network *network, const struct question *question, struct in6_addr *address)
{
        if (!*question->name)
                return false;
        if (network_inner_address(network, question->name, address))
                return true;
        if (grants_have_wildcard_for(&network->hosts, question->name))
                return lend_address(question->name, address);
        /* Once for a look-up, which asks for both families. */
        if (question->wants_ipv4)
                refuse_name(network, question->name);
        return false;
}

bool answer_question(const struct network *network, int resolver)
{
        uint8_t packet[DNS_PACKET_SIZE];
        union socket_address asker;
        socklen_t asker_size = sizeof asker;
        struct question question;
        struct in6_addr address;
        ssize_t size = recvfrom(resolver, packet, sizeof packet, 0, &asker.any, &asker_size);

        if (size > 0 && dns_read_question(packet, (size_t)size, &question)) {
                bool exists = resolve(network, &question, &address);

                sendto(resolver, packet, dns_write_answer(packet, &question, exists ? &address : NULL), 0,
                       &asker.any, asker_size);
        }
        return size >= 0;
}

/* Below its start, each difference wraps around to a large number. */
static const char *find_name(const struct network *network, const struct in6_addr *address)
{
        uint32_t exact = address_number(address) - FIRST_EXACT_ADDRESS;
        uint32_t wildcard = address_number(address) - FIRST_WILDCARD_ADDRESS;

        return exact < network->names.count    ? network->names.items[exact]
               : wildcard < WILDCARD_ADDRESSES ? lent.names[wildcard]
                                               : NULL;
}

/* All names of the loopback have 127.0.0.1 in the sandbox. */
static const char *find_loopback_name(const struct network *network, uint16_t port)
{
        struct in6_addr address;

        list_each (relay, &network->relays)
                if (relay->endpoint.port == port && !host_address(relay->endpoint.host, &address) &&
                    host_is_loopback(relay->endpoint.host))
                        return relay->endpoint.host;
        list_each (grant, &network->hosts)
                if (!grant->wildcard && grant_covers_port(grant, port) &&
                    !host_address(grant->host, &address) && host_is_loopback(grant->host))
                        return grant->host;
        return NULL;
}

void find_meaning(const struct network *network, const struct in6_addr *address, uint16_t port,
                  struct endpoint *target)
{
        target->port = port;
        host_of_address(address, target->host);
        if (find_relay(network, target) || grants_allow_name(&network->hosts, target))
                return;

        const char *name = address_number(address) == INADDR_LOOPBACK ? find_loopback_name(network, port)
                                                                      : find_name(network, address);
        if (name)
                snprintf(target->host, sizeof target->host, "%s", name);
}

void report_knock(const struct network *network, const struct in6_addr *address, uint16_t port)
{
        struct endpoint target;
        cloche_error refusal;

        find_meaning(network, address, port, &target);
        /* The worker's own servers are reached at that one too. */
        if (address_number(address) != OWN_ADDRESS && !find_relay(network, &target) &&
            !is_granted(network, &target))
                refuse_host(network, &target, &refusal);
}

bool notice_knock(const struct network *network, int knocks)
{
        union {
                struct iphdr header;
                uint8_t bytes[128];
        } packet = { 0 };
        uint16_t port;

        if (recv(knocks, &packet, sizeof packet, 0) < 0)
                return false;
        struct in6_addr address = address_of_number(ntohl(packet.header.daddr));
        memcpy(&port, packet.bytes + packet.header.ihl * sizeof(uint32_t) + offsetof(struct tcphdr, dest),
               sizeof port);
        report_knock(network, &address, ntohs(port));
        return true;
}
