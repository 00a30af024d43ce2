/* Opens the doors on the sandbox's loopback. A socket stays in the namespace that it was made in, whoever
 * holds it. So the helper can serve the worker's loopback from outside, and nobody else can connect. */
#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>

#include "network/dns.h"
#include "network/netlink.h"
#include "network/protocol.h"

enum {
        /* With more addresses on one port, a single listener takes them all. */
        MOST_LISTENERS_ON_A_PORT = 8,
};

struct opening {
        int handover, watch;
        bool diverted;
};

bool network_needs_privilege(const struct network_setup *setup)
{
        list_each (door, &setup->doors)
                if (door->port < IPPORT_RESERVED || is_divertible(door))
                        return true;
        return setup->resolves;
}

static int open_door(const struct opening *opening, struct door door, cloche_error *error)
{
        scoped_fd int fd = open_bound_socket(door.kind == DOOR_RESOLVER ? SOCK_DGRAM : SOCK_STREAM,
                                             &door.address, door.port);

        if (fd < 0 && errno == EAFNOSUPPORT)
                return 0;
        if (fd < 0)
                return fail_errno(error, "cannot open port %u on the worker's loopback", door.port);
        return hand_over_door(opening->handover, opening->watch, (struct open_door){ door, fd }, error);
}

/* Where the kernel lacks nftables' tproxy, the doors are opened like any other. */
static int open_diverted_door(struct opening *opening, const struct network_setup *setup, cloche_error *error)
{
        struct door door = { DOOR_HOST, address_of_number(OWN_ADDRESS), .port = setup->spare_port };
        scoped_fd int fd = open_bound_socket(SOCK_STREAM, &door.address, door.port);

        opening->diverted = fd >= 0 &&
                            setsockopt(fd, IPPROTO_IP, IP_TRANSPARENT, &(int){ 1 }, sizeof(int)) == 0 &&
                            divert_doors(setup) == 0;
        if (!opening->diverted)
                return 0;
        return hand_over_door(opening->handover, opening->watch, (struct open_door){ door, fd }, error);
}

/* Sees the first packet of each connection to an allowed name. Without it, a port that is not allowed would
 * be refused by the kernel, and nobody would say why. */
static int open_knocks(const struct opening *opening, cloche_error *error)
{
        struct sock_filter steps[] = {
                BPF_STMT(BPF_LD | BPF_B | BPF_ABS, offsetof(struct iphdr, daddr)),
                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IN_LOOPBACKNET, 4, 0),
                BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0),
                BPF_STMT(BPF_LD | BPF_B | BPF_IND, offsetof(struct tcphdr, th_flags)),
                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_SYN, 0, 1),
                BPF_STMT(BPF_RET | BPF_K, UINT16_MAX),
                BPF_STMT(BPF_RET | BPF_K, 0),
        };
        struct sock_fprog filter = { COUNT(steps), steps };
        scoped_fd int fd = socket(AF_INET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_TCP);

        if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) < 0)
                return fail_errno(error, "cannot watch the worker's loopback");
        return hand_over_door(opening->handover, opening->watch,
                              (struct open_door){ { .kind = DOOR_KNOCKS }, fd }, error);
}

static bool needs_listener(const struct opening *opening, const struct door *door)
{
        return !opening->diverted || !is_divertible(door);
}

/* `first` up to `end` have one port. */
static int open_port(const struct opening *opening, const struct door *first, const struct door *end,
                     cloche_error *error)
{
        size_t count = 0;
        bool shared = false;

        for (const struct door *door = first; door < end; door++)
                if (needs_listener(opening, door))
                        shared |= ++count > MOST_LISTENERS_ON_A_PORT ||
                                  address_number(&door->address) == FIRST_WILDCARD_ADDRESS;
        if (shared)
                TRY(open_door(opening,
                              (struct door){ DOOR_HOST, address_of_number(INADDR_ANY), first->port, 0 },
                              error));
        for (const struct door *door = first; door < end; door++)
                if (needs_listener(opening, door) && !(shared && IN6_IS_ADDR_V4MAPPED(&door->address)))
                        TRY(open_door(opening, *door, error));
        return 0;
}

static int open_resolver(const struct opening *opening, const struct network_setup *setup,
                         cloche_error *error)
{
        if (add_door_addresses(setup) < 0)
                return fail_errno(error, "cannot give the allowed hosts their addresses in the sandbox");
        /* Programs also ask this address if they find no resolv.conf. */
        TRY(open_door(opening,
                      (struct door){ DOOR_RESOLVER, address_of_number(INADDR_LOOPBACK), DNS_PORT, 0 },
                      error));
        return open_knocks(opening, error);
}

int network_listen(int handover, const struct network_setup *setup, cloche_error *error)
{
        scoped_fd int watch = -1;
        bool diverts = false;

        if (!setup->needed)
                return 0;
        TRY(receive_descriptor(handover, &watch, error));
        TRY(open_obituaries(handover, error));

        struct opening opening = { .handover = handover, .watch = watch };
        if (setup->resolves)
                TRY(open_resolver(&opening, setup, error));
        list_each (door, &setup->doors)
                diverts |= is_divertible(door);
        if (diverts)
                TRY(open_diverted_door(&opening, setup, error));
        for (size_t start = 0, end = 0; start < setup->doors.count; start = end) {
                while (end < setup->doors.count &&
                       setup->doors.items[end].port == setup->doors.items[start].port)
                        end++;
                TRY(open_port(&opening, setup->doors.items + start, setup->doors.items + end, error));
        }
        return 0;
}

bool network_serve(int handover)
{
        scoped_message struct message request = { 0 };
        cloche_error error;

        if (channel_receive(handover, CHANNEL_NO_WAIT, &request, &error) < 0)
                return error.number == EAGAIN;

        scoped_fd int ipv4 = open_local_socket(AF_INET, SOCK_STREAM);
        scoped_fd int ipv6 = open_local_socket(AF_INET6, SOCK_STREAM);
        struct inner_sockets sockets = { ipv4, ipv6 }, none = { -1, -1 };
        /* The helper asks again only when it has the answer, so the channel has room. */
        return channel_write(handover, HELPER_SOCKETS, describe_inner_sockets, &sockets, NULL) == 0 ||
               channel_write(handover, HELPER_SOCKETS, describe_inner_sockets, &none, NULL) == 0;
}
