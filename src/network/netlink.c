#include "network/netlink.h"

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/rtnetlink.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>

#include "network/host.h"

#define NAME "cloche" /* of the table, and of its one chain */

/* Messages and attributes both start with their length. These give where they start, for the call that ends
 * them. */
static size_t begin_message(struct buffer *batch, unsigned type, unsigned flags, const void *head,
                            size_t size)
{
        struct nlmsghdr header = { .nlmsg_type = (uint16_t)type,
                                   .nlmsg_flags = (uint16_t)(NLM_F_REQUEST | flags) };
        size_t start = batch->size;

        buffer_append(batch, &header, sizeof header);
        buffer_append(batch, head, size);
        return start;
}

static size_t begin_nest(struct buffer *batch, unsigned type)
{
        buffer_append(batch, &(struct nlattr){ .nla_type = (uint16_t)(type | NLA_F_NESTED) }, NLA_HDRLEN);
        return batch->size - NLA_HDRLEN;
}

static void end_message(struct buffer *batch, size_t start)
{
        if (!batch->exhausted)
                memcpy(batch->data + start, &(uint32_t){ (uint32_t)(batch->size - start) }, sizeof(uint32_t));
}

static void end_nest(struct buffer *batch, size_t start)
{
        if (!batch->exhausted)
                memcpy(batch->data + start, &(uint16_t){ (uint16_t)(batch->size - start) }, sizeof(uint16_t));
}

static void put(struct buffer *batch, unsigned type, const void *data, size_t size)
{
        buffer_append(batch, &(struct nlattr){ (uint16_t)(NLA_HDRLEN + size), (uint16_t)type }, NLA_HDRLEN);
        buffer_append(batch, data, size);
        buffer_append(batch, "\0\0", NLA_ALIGN(size) - size);
}

static void put_text(struct buffer *batch, unsigned type, const char *text)
{
        put(batch, type, text, strlen(text) + 1);
}

static void put_number(struct buffer *batch, unsigned type, uint32_t number)
{
        put(batch, type, &(uint32_t){ htonl(number) }, sizeof number);
}

/* The kernel has acted when `send` returns, and answers only to say that it failed. */
static int submit(int kernel, const struct buffer *batch)
{
        struct {
                struct nlmsghdr header;
                struct nlmsgerr body;
        } answer;

        errno = ENOMEM;
        if (batch->exhausted || send(kernel, batch->data, batch->size, 0) < 0)
                return -1;
        if (recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) < 0)
                return errno == EAGAIN ? 0 : -1;
        errno = -answer.body.error;
        return -1;
}

static int add_address(int kernel, struct in6_addr address, uint8_t ipv4_bits)
{
        bool ipv4 = IN6_IS_ADDR_V4MAPPED(&address);
        struct ifaddrmsg head = { .ifa_family = ipv4 ? AF_INET : AF_INET6,
                                  .ifa_prefixlen = ipv4 ? ipv4_bits : 128,
                                  .ifa_flags = IFA_F_NODAD,
                                  .ifa_index = LOOPBACK_INDEX };
        scoped_buffer struct buffer batch = { 0 };
        size_t message = begin_message(&batch, RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE, &head, sizeof head);

        put(&batch, IFA_LOCAL, address.s6_addr + (ipv4 ? 12 : 0), ipv4 ? 4 : 16);
        end_message(&batch, message);
        /* On a host without IPv6, such an address is still reached through the proxy. */
        return submit(kernel, &batch) < 0 && ipv4 ? -1 : 0;
}

int add_door_addresses(const struct network_setup *setup)
{
        scoped_fd int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
        const struct in6_addr own = address_of_number(OWN_ADDRESS);

        TRY(kernel);
        TRY(add_address(kernel, own, OWN_PREFIX_BITS));
        list_each (door, &setup->doors)
                if (!address_is_loopback(&door->address) &&
                    !address_has_prefix(&door->address, &own, 96 + OWN_PREFIX_BITS))
                        TRY(add_address(kernel, door->address, 32));
        return 0;
}

bool is_divertible(const struct door *door)
{
        return door->port >= IPPORT_RESERVED && IN6_IS_ADDR_V4MAPPED(&door->address) &&
               !address_is_localhost(&door->address);
}

struct expression {
        size_t element, data;
};

static struct expression begin_expression(struct buffer *batch, const char *name)
{
        size_t element = begin_nest(batch, NFTA_LIST_ELEM);

        put_text(batch, NFTA_EXPR_NAME, name);
        return (struct expression){ element, begin_nest(batch, NFTA_EXPR_DATA) };
}

static void end_expression(struct buffer *batch, struct expression expression)
{
        end_nest(batch, expression.data);
        end_nest(batch, expression.element);
}

static void put_value(struct buffer *batch, unsigned type, const void *value, size_t size)
{
        size_t nest = begin_nest(batch, type);

        put(batch, NFTA_DATA_VALUE, value, size);
        end_nest(batch, nest);
}

/* The rule goes on only if the packet has these bytes at that place. */
static void require(struct buffer *batch, unsigned header, size_t offset, const void *value, size_t size)
{
        struct expression expression = begin_expression(batch, "payload");

        put_number(batch, NFTA_PAYLOAD_DREG, NFT_REG_1);
        put_number(batch, NFTA_PAYLOAD_BASE, header);
        put_number(batch, NFTA_PAYLOAD_OFFSET, (uint32_t)offset);
        put_number(batch, NFTA_PAYLOAD_LEN, (uint32_t)size);
        end_expression(batch, expression);

        expression = begin_expression(batch, "cmp");
        put_number(batch, NFTA_CMP_SREG, NFT_REG_1);
        put_number(batch, NFTA_CMP_OP, NFT_CMP_EQ);
        put_value(batch, NFTA_CMP_DATA, value, size);
        end_expression(batch, expression);
}

static void load(struct buffer *batch, unsigned destination, const void *value, size_t size)
{
        struct expression expression = begin_expression(batch, "immediate");

        put_number(batch, NFTA_IMMEDIATE_DREG, destination);
        put_value(batch, NFTA_IMMEDIATE_DATA, value, size);
        end_expression(batch, expression);
}

static size_t begin_addition(struct buffer *batch, unsigned type)
{
        return begin_message(batch, NFNL_SUBSYS_NFTABLES << 8 | type, NLM_F_CREATE,
                             &(struct nfgenmsg){ .nfgen_family = NFPROTO_IPV4 }, sizeof(struct nfgenmsg));
}

/* In nft's words: ip daddr ADDRESS tcp dport PORT tproxy to OWN_ADDRESS:SPARE_PORT */
static void add_rule(struct buffer *batch, const struct door *door, uint16_t spare_port)
{
        size_t message = begin_addition(batch, NFT_MSG_NEWRULE);
        bool wildcard = address_number(&door->address) == FIRST_WILDCARD_ADDRESS;

        put_text(batch, NFTA_RULE_TABLE, NAME);
        put_text(batch, NFTA_RULE_CHAIN, NAME);
        size_t expressions = begin_nest(batch, NFTA_RULE_EXPRESSIONS);
        require(batch, NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct iphdr, protocol),
                &(uint8_t){ IPPROTO_TCP }, 1);
        require(batch, NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct iphdr, daddr), door->address.s6_addr + 12,
                wildcard ? 2 : 4);
        require(batch, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct tcphdr, dest),
                &(uint16_t){ htons(door->port) }, 2);
        load(batch, NFT_REG_1, &(uint32_t){ htonl(OWN_ADDRESS) }, 4);
        load(batch, NFT_REG_2, &(uint16_t){ htons(spare_port) }, 2);

        struct expression expression = begin_expression(batch, "tproxy");
        put_number(batch, NFTA_TPROXY_FAMILY, NFPROTO_IPV4);
        put_number(batch, NFTA_TPROXY_REG_ADDR, NFT_REG_1);
        put_number(batch, NFTA_TPROXY_REG_PORT, NFT_REG_2);
        end_expression(batch, expression);
        end_nest(batch, expressions);
        end_message(batch, message);
}

static void add_chain(struct buffer *batch)
{
        size_t message = begin_addition(batch, NFT_MSG_NEWTABLE);

        put_text(batch, NFTA_TABLE_NAME, NAME);
        end_message(batch, message);

        message = begin_addition(batch, NFT_MSG_NEWCHAIN);
        put_text(batch, NFTA_CHAIN_TABLE, NAME);
        put_text(batch, NFTA_CHAIN_NAME, NAME);
        put_text(batch, NFTA_CHAIN_TYPE, "filter");
        size_t hook = begin_nest(batch, NFTA_CHAIN_HOOK);
        put_number(batch, NFTA_HOOK_HOOKNUM, NF_INET_PRE_ROUTING);
        put_number(batch, NFTA_HOOK_PRIORITY, 0);
        end_nest(batch, hook);
        end_message(batch, message);
}

int divert_doors(const struct network_setup *setup)
{
        const struct nfgenmsg tables = { .res_id = htons(NFNL_SUBSYS_NFTABLES) };
        scoped_fd int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
        scoped_buffer struct buffer batch = { 0 };

        TRY(kernel);
        end_message(&batch, begin_message(&batch, NFNL_MSG_BATCH_BEGIN, 0, &tables, sizeof tables));
        add_chain(&batch);
        list_each (door, &setup->doors)
                if (is_divertible(door))
                        add_rule(&batch, door, setup->spare_port);
        end_message(&batch, begin_message(&batch, NFNL_MSG_BATCH_END, 0, &tables, sizeof tables));
        return submit(kernel, &batch);
}
