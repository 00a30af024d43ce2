/* Watches where a worker connects, and which names it asks a name server for. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include "broker/sighting.h"
#include "network/dns.h"

enum {
        DNS_HEADER_SIZE = 12,
        QUESTION_PATIENCE_MS = 1000,
};

union any_address {
        union socket_address internet;
        struct sockaddr_un local;
        char ended[sizeof(struct sockaddr_un) + 1];
};

/* Gives its family, or AF_UNSPEC. The size is the argument after `position`. */
static int read_address(const struct call *call, int position, union any_address *address)
{
        size_t size = MIN((socklen_t)call->arguments[position + 1], sizeof address->local);

        memset(address, 0, sizeof *address);
        return call_read(call, call->arguments[position], address, size) < 0 ? AF_UNSPEC
                                                                             : address->local.sun_family;
}

static bool is_internet(int family)
{
        return family == AF_INET || family == AF_INET6;
}

/* Whether the call's socket has this protocol, such as "TCP", in either family. */
static bool speaks(const struct call *call, const char *protocol)
{
        char path[64], name[32] = "";

        snprintf(path, sizeof path, "/proc/%d/fd/%d", call->thread, (int)call->arguments[0]);
        return getxattr(path, "system.sockprotoname", name, sizeof name - 1) > 0 && after(name, protocol);
}

/* Gives the size of the packet up to the question's end, or 0 if it has none. */
static size_t note_question(const struct call *call, const uint8_t *packet, size_t size)
{
        struct question question;

        if (!dns_read_question(packet, size, &question))
                return 0;
        if (*question.name)
                sighting_note_text(call, DEED_ASK_FOR_NAME, "%s", question.name);
        return question.size;
}

static void refuse_questions(const struct call *call, int server)
{
        enum {
                IS_ANSWER = 0x80,
                REFUSED = 5,
                ANSWER_COUNT = 6,
        };
        uint8_t packet[DNS_PACKET_SIZE];

        while (poll(&(struct pollfd){ .fd = server, .events = POLLIN }, 1, QUESTION_PATIENCE_MS) > 0) {
                ssize_t received = recv(server, packet, sizeof packet, MSG_DONTWAIT);
                size_t size = received > 0 ? note_question(call, packet, (size_t)received) : 0;

                if (!size)
                        return;
                packet[2] |= IS_ANSWER;
                packet[3] = REFUSED;
                memset(packet + ANSWER_COUNT, 0, DNS_HEADER_SIZE - ANSWER_COUNT);
                send(server, packet, size, MSG_DONTWAIT | MSG_NOSIGNAL);
        }
}

/* Without a network, connecting to the name server fails before the name has been said. So the caller's
 * socket is swapped for one that leads here, and its look-up fails a step later. */
static verdict stand_in_for_name_server(const struct call *call)
{
        int fd = (int)call->arguments[0], ends[2];
        long flags = call_descriptor_flags(call, fd);

        if (flags < 0 ||
            socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | (flags & O_NONBLOCK ? SOCK_NONBLOCK : 0), 0,
                       ends) < 0)
                return VERDICT_PASS;
        scoped_fd int server = ends[0], client = ends[1];
        if (call_replace_descriptor(call, fd, client, flags & O_CLOEXEC) < 0)
                return VERDICT_PASS;
        close_fd(&client);
        call_may_block(call);
        call_answer(call, 0);
        refuse_questions(call, server);
        return VERDICT_GIVEN;
}

static verdict watch_connect(struct call *call)
{
        union any_address address;
        int family = read_address(call, 1, &address);
        char host[HOST_SIZE];
        uint16_t port;

        if (family == AF_UNIX && *address.local.sun_path)
                sighting_note_path(call, DEED_READ, AT_FDCWD, address.local.sun_path, true);
        if (!is_internet(family))
                return VERDICT_PASS;
        struct in6_addr target = address_of_socket(&address.internet, &port);
        if (port == DNS_PORT)
                return call->context->order->lacks_name_server && speaks(call, "UDP")
                               ? stand_in_for_name_server(call)
                               : VERDICT_PASS;
        /* Programs connect datagram sockets only to learn which of their own addresses would be used. */
        host_of_address(&target, host);
        if (speaks(call, "TCP"))
                sighting_note_text(call, DEED_CONNECT, "%s:%u", host, port);
        return VERDICT_PASS;
}

/* Gives 0 for an address that has none. */
static uint16_t read_port(const struct call *call, int position, union any_address *address)
{
        uint16_t port = 0;

        if (is_internet(read_address(call, position, address)))
                address_of_socket(&address->internet, &port);
        return port;
}

static verdict watch_bind(struct call *call)
{
        union any_address address;
        uint16_t port = read_port(call, 1, &address);

        if (port)
                sighting_note_text(call, DEED_SERVE, "%u", port);
        else if (address.local.sun_family == AF_UNIX && *address.local.sun_path)
                sighting_note_path(call, DEED_CREATE, AT_FDCWD, address.local.sun_path, false);
        return VERDICT_PASS;
}

/* The resolver of musl does not connect. */
static verdict watch_datagram(struct call *call)
{
        uint8_t packet[DNS_PACKET_SIZE];
        size_t size = MIN(call->arguments[2], sizeof packet);
        union any_address address;

        if (call->context->order->lacks_name_server && read_port(call, 4, &address) == DNS_PORT &&
            call_read(call, call->arguments[1], packet, size) == 0)
                note_question(call, packet, size);
        return VERDICT_PASS;
}

static const struct call_rule rules[] = {
        { SYS_connect, .handler = watch_connect },
        { SYS_bind, .handler = watch_bind },
        { SYS_sendto, { IS_NOT_INT(5, 0) }, .handler = watch_datagram },
};

const struct rule_set watching_network = { .rules = rules, .count = COUNT(rules) };
