/* The broker must know when a server has closed, and must not keep it open. An epoll set does both: it holds
 * no reference to its sockets, and /proc lists those that are still in it. */
#include "broker/landlock/servers.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>

#include "base/file.h"

struct server {
        ino_t inode;
        struct in6_addr address;
        uint16_t port;
        bool takes_both_families;
};

static struct {
        pthread_mutex_t lock;
        struct arena arena;
        LIST(struct server) servers;
        int watch;
} own = { .lock = PTHREAD_MUTEX_INITIALIZER, .watch = -1 };

static void forget_ended(void)
{
        scoped_buffer struct buffer listed = { 0 };
        struct epoll_event event;
        char text[48];

        /* A server that was shut down is still open, but its port is free for the host. */
        while (epoll_wait(own.watch, &event, 1, 0) > 0)
                list_each (server, &own.servers)
                        if (server->inode == event.data.u64)
                                server->inode = 0;
        snprintf(text, sizeof text, "/proc/self/fdinfo/%d", own.watch);
        bool is_known = read_file(text, 64 * MIB, &listed, NULL) == 0 && listed.size;
        for (size_t i = own.servers.count; i-- > 0;) {
                snprintf(text, sizeof text, " ino:%jx ", (uintmax_t)own.servers.items[i].inode);
                if (!is_known || !strstr(listed.data, text))
                        own.servers.items[i] = own.servers.items[--own.servers.count];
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
        return 0;
}

int note_server(const struct socket_copy *copy)
{
        struct server server = { .inode = copy->inode };
        union socket_address local = { 0 };
        int only_ipv6 = 1;

        TRY(getsockname(copy->fd, &local.any, &(socklen_t){ sizeof local }));
        server.address = address_of_socket(&local, &server.port);
        if (copy->family == AF_INET6)
                getsockopt(copy->fd, IPPROTO_IPV6, IPV6_V6ONLY, &only_ipv6, &(socklen_t){ sizeof only_ipv6 });
        server.takes_both_families = !only_ipv6;
        pthread_mutex_lock(&own.lock);
        int result = add_server(copy->fd, server);
        pthread_mutex_unlock(&own.lock);
        return result;
}

static bool takes(const struct server *server, const struct in6_addr *address)
{
        bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(address);

        if (IN6_IS_ADDR_UNSPECIFIED(&server->address))
                return !is_ipv4 || server->takes_both_families;
        if (IN6_IS_ADDR_V4MAPPED(&server->address) && address_number(&server->address) == INADDR_ANY)
                return is_ipv4;
        return IN6_ARE_ADDR_EQUAL(&server->address, address);
}

bool has_own_server(const struct in6_addr *address, uint16_t port)
{
        bool found = false;

        pthread_mutex_lock(&own.lock);
        if (own.servers.count)
                forget_ended();
        list_each (server, &own.servers)
                found |= server->port == port && takes(server, address);
        pthread_mutex_unlock(&own.lock);
        return found;
}
