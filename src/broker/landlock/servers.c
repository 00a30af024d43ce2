/* The broker must know when a server has closed, and must not keep it open. An epoll set does both: it holds
 * no reference to its sockets, and /proc lists those that are still in it. */
#include "broker/landlock/servers.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>

#include "base/file.h"

struct server {
        ino_t inode;
        struct own_port port;
        unsigned sharing;
        int keeper, holds;
        bool has_ended;
        uint64_t last_turn;
};

static struct {
        pthread_mutex_t lock;
        struct arena arena;
        LIST(struct server) servers;
        int watch;
        uint64_t turns;
        const struct hatch *hatch;
} own = { .lock = PTHREAD_MUTEX_INITIALIZER, .watch = -1 };

/* For --publish. With `on_host` 0 the port leads nowhere. */
static void announce(const struct own_port *port, uint16_t on_host)
{
        const struct in6_addr localhost[] = { address_of_number(INADDR_LOOPBACK), IN6ADDR_LOOPBACK_INIT };

        for (size_t i = 0; i < COUNT(localhost); i++)
                if (port_takes(port, &localhost[i], port->number))
                        hatch_announce(own.hatch, &localhost[i], port->number, on_host);
}

static void forget(struct server *server)
{
        announce(&server->port, 0);
        list_each (other, &own.servers)
                if (!other->has_ended && other->port.number == server->port.number)
                        announce(&other->port, other->port.on_host);
        close(server->keeper);
        *server = own.servers.items[--own.servers.count];
}

/* The relay connects to a published port at any time. */
static void set_keeper(const struct server *server)
{
        set_flag(server->keeper, SOL_SOCKET, SO_REUSEADDR, !server->holds && !own.hatch->setup->publishes);
}

static void forget_ended(void)
{
        scoped_buffer struct buffer listed = { 0 };
        struct epoll_event event;
        char text[48];

        /* A server that was shut down is still open, but its port is free for the host. */
        while (epoll_wait(own.watch, &event, 1, 0) > 0)
                list_each (server, &own.servers)
                        if (server->inode == event.data.u64)
                                server->has_ended = true;
        snprintf(text, sizeof text, "/proc/self/fdinfo/%d", own.watch);
        bool is_known = read_file(text, 64 * MIB, &listed, NULL) == 0 && listed.size;
        for (size_t i = own.servers.count; i-- > 0;) {
                struct server *server = &own.servers.items[i];

                snprintf(text, sizeof text, " ino:%jx ", (uintmax_t)server->inode);
                server->has_ended |= !is_known || !strstr(listed.data, text);
                if (server->has_ended && !server->holds)
                        forget(server);
        }
}

static int add_server(int socket, struct server server)
{
        struct epoll_event event = { EPOLLONESHOT, { .u64 = server.inode } };

        if (own.watch < 0)
                TRY(own.watch = epoll_create1(EPOLL_CLOEXEC));
        forget_ended();
        TRY(epoll_ctl(own.watch, EPOLL_CTL_ADD, socket, &event));
        list_add(&own.arena, &own.servers, server);
        set_keeper(&server);
        announce(&server.port, server.port.on_host);
        return 0;
}

int note_server(const struct call *call, const struct socket_copy *copy, int *keeper)
{
        pthread_mutex_lock(&own.lock);
        own.hatch = &enclosure_of(call)->hatch;
        int result = add_server(
                copy->fd, (struct server){ copy->inode, copy->ends.port, copy->sharing, .keeper = *keeper });
        if (result == 0)
                *keeper = -1;
        pthread_mutex_unlock(&own.lock);
        return result;
}

static void change_holds(ino_t inode, int change)
{
        list_each (server, &own.servers)
                if (server->inode == inode) {
                        server->holds += change;
                        set_keeper(server);
                }
}

/* As in the kernel, an address goes before a wildcard. Those that share a port take turns. */
static bool goes_before(const struct server *first, const struct server *second)
{
        const bool is_wide = is_wildcard(&first->port.address);

        return is_wide == is_wildcard(&second->port.address) ? first->last_turn < second->last_turn
                                                             : !is_wide;
}

static struct server *choose_server(const struct in6_addr *address, uint16_t port)
{
        struct server *chosen = NULL;

        list_each (server, &own.servers)
                if (!server->has_ended && port_takes(&server->port, address, port) &&
                    (!chosen || goes_before(server, chosen)))
                        chosen = server;
        return chosen;
}

/* The port is held first. If the server is still there after that, nobody else has had it. */
static uint16_t hold_open_server(const struct in6_addr *address, uint16_t port, ino_t *held)
{
        for (struct server *server; (server = choose_server(address, port)); change_holds(*held, -1)) {
                change_holds(*held = server->inode, +1);
                forget_ended();
                if ((server = choose_server(address, port)) && server->inode == *held) {
                        server->last_turn = ++own.turns;
                        return server->port.on_host;
                }
        }
        return 0;
}

uint16_t hold_server(const struct in6_addr *address, uint16_t port, ino_t *held)
{
        pthread_mutex_lock(&own.lock);
        uint16_t on_host = hold_open_server(address, port, held);
        pthread_mutex_unlock(&own.lock);
        return on_host;
}

void release_server(ino_t held)
{
        pthread_mutex_lock(&own.lock);
        change_holds(held, -1);
        pthread_mutex_unlock(&own.lock);
}

bool has_rival_server(const struct socket_copy *copy, const struct own_port *wanted)
{
        bool found = false;

        pthread_mutex_lock(&own.lock);
        if (own.servers.count)
                forget_ended();
        list_each (server, &own.servers)
                found |= !server->has_ended && ports_overlap(&server->port, wanted) &&
                         !(server->sharing & copy->sharing & 1U << SO_REUSEPORT);
        pthread_mutex_unlock(&own.lock);
        return found;
}

bool recall_server(struct socket_copy *copy)
{
        bool found = false;

        pthread_mutex_lock(&own.lock);
        list_each (server, &own.servers)
                if (server->inode == copy->inode) {
                        copy->ends.port = server->port;
                        copy->sharing = server->sharing;
                        found = true;
                }
        pthread_mutex_unlock(&own.lock);
        return found;
}
