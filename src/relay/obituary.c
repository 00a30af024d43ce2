#include "relay/obituary.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <search.h>
#include <string.h>
#include <sys/param.h>

enum {
        /* More than the obituaries of one connection, so that reading them keeps up with the other doors. */
        READ_AT_ONCE = 8,
        LONGEST_OBITUARY = 2048,
        /* The kernel drops obituaries that find no room, and a worker's sockets often end all at once. */
        ROOM_FOR_OBITUARIES = 4 * 1024 * 1024,
};

/* The kernel's numbers for the states of a socket that has queued its FIN. */
enum {
        FIN_WAIT_1 = 4,
        LAST_ACK = 9,
        CLOSING = 11,
};

static int door = -1;
static uint8_t reported_state; /* in the answer to the latest question */
static void *expected;         /* a tree of obituaries */

static int compare_connections(const void *left, const void *right)
{
        const struct obituary *a = left, *b = right;

        return memcmp(&a->connection, &b->connection, sizeof a->connection);
}

/* The kernel announces every socket of the namespace, so it is asked to only while one is of interest. */
static void change_subscription(int change)
{
        setsockopt(door, SOL_NETLINK, change, &(int){ SKNLGRP_INET_TCP_DESTROY }, sizeof(int));
        setsockopt(door, SOL_NETLINK, change, &(int){ SKNLGRP_INET6_TCP_DESTROY }, sizeof(int));
}

void obituaries_open(int fd)
{
        door = fd;
        setsockopt(door, SOL_SOCKET, SO_RCVBUF, &(int){ ROOM_FOR_OBITUARIES }, sizeof(int));
}

void obituary_forget(struct obituary *obituary)
{
        if (!obituary->actor)
                return;
        tdelete(obituary, &expected, compare_connections);
        obituary->actor = NULL;
        if (!expected)
                change_subscription(NETLINK_DROP_MEMBERSHIP);
}

/* SO_PEERNAME, unlike getpeername, also answers while the connection is being made. */
static bool find_ends(int socket, union socket_address *ours, union socket_address *theirs)
{
        socklen_t size = sizeof *ours;

        return getsockname(socket, &ours->any, &size) == 0 && ours->any.sa_family != AF_UNIX &&
               getsockopt(socket, SOL_SOCKET, SO_PEERNAME, theirs, &size) == 0;
}

static bool name_connection(struct obituary *obituary, int socket)
{
        union socket_address ours = { 0 }, theirs = { 0 };

        if (!find_ends(socket, &ours, &theirs))
                return false;
        obituary->connection.our_address = address_of_socket(&ours, &obituary->connection.our_port);
        address_of_socket(&theirs, &obituary->connection.their_port);
        return true;
}

void obituary_expect(struct obituary *obituary, int socket, struct actor *actor)
{
        obituary_forget(obituary);
        obituary->has_come = false;
        if (door < 0 || !name_connection(obituary, socket))
                return;
        if (!expected)
                change_subscription(NETLINK_ADD_MEMBERSHIP);

        struct obituary **entry = tsearch(obituary, &expected, compare_connections);
        /* A new connection can have the ports of one that the worker has closed, and that is still served. */
        if (entry && *entry != obituary) {
                (*entry)->actor = NULL;
                *entry = obituary;
        }
        obituary->actor = entry ? actor : NULL;
}

static struct obituary *find_expected(const struct inet_diag_msg *deceased)
{
        struct obituary sought = { .connection.our_port = ntohs(deceased->id.idiag_dport),
                                   .connection.their_port = ntohs(deceased->id.idiag_sport) };

        if (deceased->idiag_family == AF_INET)
                sought.connection.our_address = address_of_number(ntohl(deceased->id.idiag_dst[0]));
        else
                memcpy(&sought.connection.our_address, deceased->id.idiag_dst, sizeof(struct in6_addr));

        struct obituary **entry = tfind(&sought, &expected, compare_connections);
        return entry ? *entry : NULL;
}

static struct tcp_info find_statistics(const struct rtattr *attribute, int size)
{
        struct tcp_info last = { 0 };

        for (; RTA_OK(attribute, size); attribute = RTA_NEXT(attribute, size))
                if (attribute->rta_type == INET_DIAG_INFO)
                        memcpy(&last, RTA_DATA(attribute), MIN(RTA_PAYLOAD(attribute), sizeof last));
        return last;
}

static bool read_one(void)
{
        struct {
                struct nlmsghdr header;
                struct inet_diag_msg deceased;
                struct rtattr attributes[LONGEST_OBITUARY / sizeof(struct rtattr)];
        } message;
        const ssize_t size = recv(door, &message, sizeof message, 0);
        const ssize_t size_of_attributes = size - (ssize_t)NLMSG_LENGTH(sizeof message.deceased);
        const bool is_whole = size_of_attributes >= 0 && message.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
        const bool is_answer = is_whole && message.header.nlmsg_seq;
        struct obituary *obituary = is_whole && !is_answer ? find_expected(&message.deceased) : NULL;

        if (is_answer)
                reported_state = message.deceased.idiag_state;
        if (obituary) {
                const struct tcp_info last = find_statistics(message.attributes, (int)size_of_attributes);

                obituary->written = last.tcpi_bytes_sent - last.tcpi_bytes_retrans + last.tcpi_notsent_bytes;
                obituary->read = last.tcpi_bytes_received -
                                 MIN(message.deceased.idiag_rqueue, last.tcpi_bytes_received);
                obituary->has_come = true;
                actor_wake(obituary->actor);
                obituary_forget(obituary);
        }
        return size >= 0 || errno == ENOBUFS;
}

int obituaries_read(void)
{
        for (int i = 0; i < READ_AT_ONCE; i++)
                if (!read_one())
                        return 0;
        return 1;
}

static void describe_end(const union socket_address *end, __be32 address[4], __be16 *port)
{
        if (end->any.sa_family == AF_INET)
                address[0] = end->ipv4.sin_addr.s_addr;
        else
                memcpy(address, &end->ipv6.sin6_addr, sizeof end->ipv6.sin6_addr);
        *port = end->any.sa_family == AF_INET ? end->ipv4.sin_port : end->ipv6.sin6_port;
}

bool peer_has_closed(int socket)
{
        union socket_address ours = { 0 }, theirs = { 0 };
        struct {
                struct nlmsghdr header;
                struct inet_diag_req_v2 about;
        } question = {
                { .nlmsg_len = sizeof question,
                  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                  .nlmsg_flags = NLM_F_REQUEST,
                  .nlmsg_seq = 1 },
                { .sdiag_protocol = IPPROTO_TCP,
                  .id.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
        };
        struct inet_diag_sockid *id = &question.about.id;

        if (door < 0 || !find_ends(socket, &ours, &theirs))
                return false;
        question.about.sdiag_family = (uint8_t)ours.any.sa_family;
        describe_end(&theirs, id->idiag_src, &id->idiag_sport);
        describe_end(&ours, id->idiag_dst, &id->idiag_dport);
        /* Without it the kernel finds no socket that is bound to the loopback's interface. */
        id->idiag_if = LOOPBACK_INDEX;
        reported_state = 0;
        /* The kernel has queued its answer by the time that `send` returns. */
        if (send(door, &question, sizeof question, 0) > 0)
                while (!reported_state && read_one())
                        continue;
        return reported_state == FIN_WAIT_1 || reported_state == CLOSING || reported_state == LAST_ACK;
}

uint64_t obituary_loss(const struct obituary *obituary, int socket)
{
        struct tcp_info ours = { 0 };

        getsockopt(socket, IPPROTO_TCP, TCP_INFO, &ours, &(socklen_t){ sizeof ours });
        return obituary->written > ours.tcpi_bytes_received ? obituary->written - ours.tcpi_bytes_received
                                                            : 0;
}
