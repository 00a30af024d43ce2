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
};

static int door = -1;
static void *expected; /* a tree of obituaries */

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
static bool name_connection(struct obituary *obituary, int socket)
{
        union socket_address ours = { 0 }, theirs = { 0 };
        socklen_t size = sizeof ours;

        if (getsockname(socket, &ours.any, &size) < 0 || ours.any.sa_family == AF_UNIX ||
            getsockopt(socket, SOL_SOCKET, SO_PEERNAME, &theirs, &size) < 0)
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

static uint64_t count_written(const struct rtattr *attribute, int size)
{
        struct tcp_info last = { 0 };

        for (; RTA_OK(attribute, size); attribute = RTA_NEXT(attribute, size))
                if (attribute->rta_type == INET_DIAG_INFO)
                        memcpy(&last, RTA_DATA(attribute), MIN(RTA_PAYLOAD(attribute), sizeof last));
        return last.tcpi_bytes_sent - last.tcpi_bytes_retrans + last.tcpi_notsent_bytes;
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
        struct obituary *obituary = size_of_attributes > 0 ? find_expected(&message.deceased) : NULL;

        if (obituary) {
                obituary->written = count_written(message.attributes, (int)size_of_attributes);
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

uint64_t obituary_loss(const struct obituary *obituary, int socket)
{
        struct tcp_info ours = { 0 };

        getsockopt(socket, IPPROTO_TCP, TCP_INFO, &ours, &(socklen_t){ sizeof ours });
        return obituary->written > ours.tcpi_bytes_received ? obituary->written - ours.tcpi_bytes_received
                                                            : 0;
}
