#include "network/hatch.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>

#include "network/protocol.h"

/* The sockets are for datagrams, because the end of any other kind would look like something to read. */
static int open_pair(int handover, int watch, enum door_kind kind, int *near, cloche_error *error)
{
        int ends[2];

        if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends) < 0)
                return fail_errno(error, "cannot open a way to the network helper");
        scoped_fd int far = ends[1];
        *near = ends[0];
        if (fcntl(far, F_SETFL, O_NONBLOCK) < 0)
                return fail_errno(error, "cannot open a way to the network helper");
        return hand_over_door(handover, watch, (struct open_door){ { .kind = kind }, far }, error);
}

int hatch_open(int handover, const struct network_setup *setup, struct hatch *hatch, cloche_error *error)
{
        scoped_fd int watch = -1;

        *hatch = (struct hatch){ setup, -1, -1 };
        if (!setup->needed)
                return 0;
        TRY(receive_descriptor(handover, &watch, error));
        TRY(open_obituaries(handover, error));
        if (setup->resolves)
                TRY(open_pair(handover, watch, DOOR_RESOLVER, &hatch->questions, error));
        return open_pair(handover, watch, DOOR_HATCH, &hatch->connections, error);
}

bool hatch_resolves_at(const struct hatch *hatch, const struct in6_addr *address, uint16_t port)
{
        return hatch->questions >= 0 && address_number(address) == INADDR_LOOPBACK && port == DNS_PORT;
}

bool hatch_find_door(const struct hatch *hatch, struct door *dialled)
{
        const uint32_t number = address_number(&dialled->address);
        const struct in6_addr sought = number - FIRST_WILDCARD_ADDRESS < WILDCARD_ADDRESSES
                                               ? address_of_number(FIRST_WILDCARD_ADDRESS)
                                               : dialled->address;

        list_each (door, &hatch->setup->doors)
                if (door->port == dialled->port && IN6_ARE_ADDR_EQUAL(&door->address, &sought)) {
                        dialled->kind = door->kind;
                        dialled->index = door->index;
                        return true;
                }
        dialled->kind = DOOR_RESOLVER;
        return hatch_resolves_at(hatch, &dialled->address, dialled->port);
}

int hatch_pass(const struct hatch *hatch, struct door dialled, int connection)
{
        return channel_write(hatch->connections, HELPER_DOOR, describe_open_door,
                             &(struct open_door){ dialled, connection }, NULL);
}

bool hatch_knock(const struct hatch *hatch, struct door dialled)
{
        const struct in6_addr own = address_of_number(OWN_ADDRESS);
        const unsigned bits_before_ipv4 = 96;

        return hatch->setup->resolves &&
               address_has_prefix(&dialled.address, &own, bits_before_ipv4 + OWN_PREFIX_BITS) &&
               hatch_pass(hatch, dialled, -1) == 0;
}

void hatch_announce(const struct hatch *hatch, const struct in6_addr *address, uint16_t port,
                    uint16_t on_host)
{
        if (hatch->setup->publishes)
                hatch_pass(hatch, (struct door){ DOOR_PUBLISHED, *address, port, .index = on_host }, -1);
}

/* The helper answers every question that dns_read_question accepts. One at a time, so that each asker gets
 * its own answer. */
ssize_t hatch_ask(const struct hatch *hatch, uint8_t packet[DNS_PACKET_SIZE], size_t size)
{
        static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        struct question question;

        if (!dns_read_question(packet, size, &question))
                return -1;
        pthread_mutex_lock(&lock);
        ssize_t answered = send(hatch->questions, packet, size, MSG_NOSIGNAL) < 0
                                   ? -1
                                   : recv(hatch->questions, packet, DNS_PACKET_SIZE, 0);
        pthread_mutex_unlock(&lock);
        return answered;
}

void hatch_resolve(const struct hatch *hatch, int connection)
{
        struct {
                uint16_t size;
                uint8_t packet[DNS_PACKET_SIZE];
        } message;

        fcntl(connection, F_SETFL, 0);
        setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
        while (recv(connection, &message.size, sizeof message.size, MSG_WAITALL) == sizeof message.size) {
                ssize_t size = ntohs(message.size);

                if (size > DNS_PACKET_SIZE ||
                    recv(connection, message.packet, (size_t)size, MSG_WAITALL) != size ||
                    (size = hatch_ask(hatch, message.packet, (size_t)size)) < 0)
                        return;
                message.size = htons((uint16_t)size);
                send(connection, &message, sizeof message.size + (size_t)size, MSG_NOSIGNAL);
        }
}
