#include "relay/doors.h"

#include <stdio.h>

#include "relay/impersonate.h"
#include "relay/names.h"
#include "relay/round_trip.h"
#include "relay/tally.h"
#include "relay/tunnel.h"

/* Connections, descriptors and memory come back as other connections end. */
#define RETRY_PAUSE (20 * MILLISECOND)

enum {
        /* Further ones wait in their listener's queue. */
        MOST_CONNECTIONS = 4096,
        TAKEN_IN_A_TURN = 16,
};

struct listener {
        struct actor actor;
        struct watch watch;
        struct door door;
        const struct settings *settings;
        struct listener *next;
};

static struct listener *listeners, *hatch;

/* A sandbox with a hatch has its servers among the host's, and says where each is. Until then a port leads to
 * 0, which refuses. */
static struct inner_port announced[UINT16_MAX + 1];

/* A published door takes a connection only when the sockets to pass it on are here. */
static struct {
        struct inner_sockets sockets;
        bool is_filled, is_ordered;
} stock;

static void order_sockets(void)
{
        if (!stock.is_ordered)
                stock.is_ordered =
                        channel_send(HELPER_SANDBOX_FD, HELPER_WANTS_SOCKETS, NULL, 0, CHANNEL_NO_WAIT) == 0;
}

void doors_restock(struct inner_sockets sockets)
{
        stock.sockets = sockets;
        stock.is_filled = true;
        stock.is_ordered = false;
        for (struct listener *each = listeners; each; each = each->next)
                if (each->door.kind == DOOR_PUBLISHED)
                        actor_wake(&each->actor);
}

static void tally_port(const char *kind, uint16_t port)
{
        char name[sizeof "65535"];

        snprintf(name, sizeof name, "%u", port);
        tally_used(kind, name);
}

static bool take_some(struct listener *listener);

static struct inner_port find_inner_port(uint16_t port)
{
        if (!hatch)
                return (struct inner_port){ port, port };
        take_some(hatch);
        return announced[port];
}

static void note_announcement(const struct door *door)
{
        struct inner_port *port = &announced[door->port];

        *(IN6_IS_ADDR_V4MAPPED(&door->address) ? &port->ipv4 : &port->ipv6) = door->index;
}

static void admit_from_host(struct connection *connection, const struct door *door)
{
        uint16_t port = connection->settings->network.publications.items[door->index].inner;

        connection->upstream = take(connection->worker);
        connection->course.target = (struct endpoint){ "localhost", door->port };
        tally_port("publish", port);
        tunnel_in(connection, stock.sockets, find_inner_port(port));
        stock.is_filled = false;
        order_sockets();
}

/* Many proxies tunnel to port 443 only, and want plain requests as they are. */
static bool goes_through_http_parent(const struct endpoint *target)
{
        struct parent parent = { 0 };
        bool forwarded = target->port == 80 &&
                         course_is_forwarded(&(struct course){ *target, .kind = COURSE_HTTP }, &parent);

        buffer_release(&parent.login);
        return forwarded;
}

static void admit_by_address(struct connection *connection, const struct door *dialled)
{
        const struct network *network = &connection->settings->network;
        struct endpoint *target = &connection->course.target;
        const uint16_t port = dialled->port;

        find_meaning(network, &dialled->address, port, target);

        const struct relay *relay = find_relay(network, target);
        if (relay) {
                impersonate(connection, relay);
        } else if (address_number(&dialled->address) == INADDR_LOOPBACK &&
                   network_grants_port(network, port)) {
                *target = (struct endpoint){ "localhost", port };
                tally_port("port", port);
                tunnel_out(connection, false);
        } else if (!grants_allow_name(&network->hosts, target)) {
                /* notice_knock has reported this attempt already. */
                stream_spoil(connection->worker);
        } else if (goes_through_http_parent(target)) {
                round_trips_start(connection, &(struct entrance){ BY_NAME, .name = *target });
        } else {
                connection->course.grants = &network->hosts;
                tunnel_out(connection, false);
        }
}

static void admit(struct connection *connection, const struct door *door)
{
        const struct relay *relay;

        switch (door->kind) {
        case DOOR_RELAY:
                relay = &connection->settings->network.relays.items[door->index];
                return round_trips_start(connection,
                                         &(struct entrance){ BY_URL, relay, relay->endpoint, relay->secure });
        case DOOR_PROXY:
                return round_trips_start(connection, &(struct entrance){ .kind = BY_PROXY });
        case DOOR_AGENT:
                return tunnel_to_agent(connection);
        case DOOR_PUBLISHED:
                return admit_from_host(connection, door);
        default:
                return admit_by_address(connection, door);
        }
}

/* Both give a connection with the door that was dialled, or -1 with errno set. */

static int accept_at_door(const struct listener *listener, struct open_door *arrival)
{
        union socket_address dialled = { 0 };

        arrival->door = listener->door;
        TRY(arrival->fd = accept4(listener->watch.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
        if (arrival->door.kind == DOOR_HOST) {
                getsockname(arrival->fd, &dialled.any, &(socklen_t){ sizeof dialled });
                arrival->door.address = address_of_socket(&dialled, &arrival->door.port);
        }
        return 0;
}

static int receive_at_hatch(const struct listener *listener, struct open_door *arrival)
{
        scoped_message struct message message = { 0 };
        cloche_error error;

        if (channel_receive(listener->watch.fd, CHANNEL_NO_WAIT, &message, &error) < 0 ||
            message_read(&message, describe_open_door, arrival, &error) < 0) {
                errno = error.number;
                return -1;
        }
        if (arrival->fd >= 0)
                return 0;
        if (arrival->door.kind == DOOR_PUBLISHED)
                note_announcement(&arrival->door);
        else
                report_knock(&listener->settings->network, &arrival->door.address, arrival->door.port);
        errno = ECONNABORTED;
        return -1;
}

/* Gives 1 if it has taken something, 0 if nothing is there to take, and -1 if it cannot take it now. */
static int take_connection(const struct listener *listener)
{
        if (listener->door.kind == DOOR_PUBLISHED && (connections_are_finishing() || !stock.is_filled))
                return 0;
        if (connection_count() >= MOST_CONNECTIONS)
                return -1;

        struct open_door arrival;
        if ((listener->door.kind == DOOR_HATCH ? receive_at_hatch : accept_at_door)(listener, &arrival) < 0)
                return errno == EAGAIN ? 0 : errno == ECONNABORTED ? 1 : -1;

        struct connection *connection = connection_new(listener->settings);
        if (!connection)
                close(arrival.fd);
        else if (connection_attach(connection, stream_open(arrival.fd, &connection->actor)))
                admit(connection, &arrival.door);
        return 1;
}

static int take_one(const struct listener *listener)
{
        const struct network *network = &listener->settings->network;

        switch (listener->door.kind) {
        case DOOR_RESOLVER:
                return answer_question(network, listener->watch.fd);
        case DOOR_KNOCKS:
                return notice_knock(network, listener->watch.fd);
        case DOOR_OBITUARIES:
                return obituaries_read();
        default:
                return take_connection(listener);
        }
}

/* Gives whether nothing is left waiting. */
static bool take_some(struct listener *listener)
{
        int state = 1;

        for (int i = 0; i < TAKEN_IN_A_TURN && state > 0; i++)
                state = take_one(listener);
        if (state > 0)
                actor_wake(&listener->actor);
        else if (state < 0)
                actor_wake_at(&listener->actor, clock_now() + RETRY_PAUSE);
        return state == 0;
}

static void advance(struct actor *actor)
{
        take_some((struct listener *)actor);
}

int doors_add(const struct settings *settings, struct open_door door, cloche_error *error)
{
        struct listener *listener = malloc(sizeof *listener);

        if (!listener)
                return fail_memory(error);
        *listener = (struct listener){
                .watch = { .fd = door.fd, .actor = &listener->actor }, door.door, settings, listeners
        };
        listeners = listener;
        if (door.door.kind == DOOR_HATCH)
                hatch = listener;
        if (door.door.kind == DOOR_OBITUARIES)
                obituaries_open(door.fd);
        actor_start(&listener->actor, advance);
        if (door.door.kind == DOOR_PUBLISHED && !stock.is_filled)
                order_sockets();
        return loop_watch(&listener->watch) < 0 ? fail_errno(error, "cannot watch a listener") : 0;
}

bool doors_drain(void)
{
        bool drained = true;

        for (struct listener *each = listeners; each; each = each->next)
                drained &= take_some(each);
        return drained;
}
