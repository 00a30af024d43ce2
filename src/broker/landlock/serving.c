#include "broker/landlock/serving.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>

#include "broker/landlock/servers.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* `number` is 0 if the worker has left the choice to the kernel. */
static verdict read_port(struct socket_copy *copy, uint16_t number)
{
        struct own_port *port = &copy->ends.port;

        if (port_of_socket(copy->fd, port) < 0)
                return -errno;
        port->number = number ?: port->on_host;
        return 0;
}

/* The kernel cannot tell a conflict within the sandbox from one with the host, and misses those of a socket
 * that was moved. */
static verdict bind_alone(struct socket_copy *copy, const union socket_address *asked)
{
        scoped_copy struct socket_copy rival = NO_COPY;
        struct own_port wanted;

        if (port_of_socket(copy->fd, &wanted) < 0 || wanted.number)
                return -EINVAL;
        wanted.address = address_of_socket(asked, &wanted.number);
        if (has_rival_server(copy, &wanted) ||
            (borrow_rival(copy, &wanted, &rival) == 0 && !(rival.sharing & copy->sharing)))
                return -EADDRINUSE;

        /* Spelled anew, since a scope id would take the socket off the loopback. */
        const union socket_address address = spell_address(copy->family, &wanted.address, wanted.number);
        return bind_beside_host(copy->fd, &address) ?: read_port(copy, wanted.number);
}

verdict bind_on_loopback(struct socket_copy *copy, const union socket_address *address)
{
        pthread_mutex_lock(&lock);
        verdict bound = bind_alone(copy, address);
        if (!bound)
                note_ends(copy);
        pthread_mutex_unlock(&lock);
        return bound;
}

static void copy_options(int from, int to)
{
        static const struct {
                int level, name;
        } options[] = {
                { SOL_SOCKET, SO_REUSEADDR }, { SOL_SOCKET, SO_KEEPALIVE }, { SOL_SOCKET, SO_RCVTIMEO },
                { SOL_SOCKET, SO_LINGER },    { IPPROTO_TCP, TCP_NODELAY }, { IPPROTO_IPV6, IPV6_V6ONLY },
        };

        for (size_t i = 0; i < COUNT(options); i++) {
                struct timeval value;
                socklen_t size = sizeof value;

                if (getsockopt(from, options[i].level, options[i].name, &value, &size) == 0)
                        setsockopt(to, options[i].level, options[i].name, &value, size);
        }
}

/* With SO_REUSEADDR two launches can both bind a port, and only one can listen. No socket can be bound again,
 * so the other gets a new one in its place. */
static verdict move_elsewhere(const struct call *call, struct socket_copy *copy)
{
        const union socket_address address = spell_address(copy->family, &copy->ends.port.address, 0);
        const int number = (int)call->arguments[0];
        const long flags = call_descriptor_flags(call, number);
        scoped_fd int fd = socket(copy->family,
                                  SOCK_STREAM | SOCK_CLOEXEC | (flags & O_NONBLOCK ? SOCK_NONBLOCK : 0), 0);
        struct stat status;

        if (flags < 0 || fd < 0 || keep_to_loopback(fd) < 0)
                return -EADDRINUSE;
        copy_options(copy->fd, fd);
        if (bind(fd, &address.any, sizeof address) < 0 || fstat(fd, &status) < 0 ||
            call_replace_descriptor(call, number, fd, flags & O_CLOEXEC) < 0)
                return -EADDRINUSE;
        drop_copy(copy);
        socket_copy_release(copy);
        copy->fd = take_fd(&fd);
        copy->inode = status.st_ino;
        return read_port(copy, copy->ends.port.number);
}

/* The broker needs a thread for each connection that waits for room, so there is ample. Whoever asks for next
 * to none wants to see a full queue. */
static int backlog_for(const struct call *call)
{
        const unsigned asked = (unsigned)call->arguments[1];

        return asked > 1 ? INT_MAX : (int)asked;
}

static verdict listen_beside_keeper(const struct call *call, struct socket_copy *copy)
{
        const struct own_port bound = copy->ends.port;
        const union socket_address address = spell_address(copy->family, &bound.address, bound.on_host);
        scoped_fd int keeper = socket(copy->family, SOCK_STREAM | SOCK_CLOEXEC, 0);

        if (keeper < 0 || keep_to_loopback(keeper) < 0 ||
            set_flag(copy->fd, SOL_SOCKET, SO_REUSEADDR, true) < 0)
                return -errno;
        copy_options(copy->fd, keeper);
        if (set_flag(keeper, SOL_SOCKET, SO_REUSEADDR, true) < 0 ||
            bind(keeper, &address.any, sizeof address) < 0 || listen(copy->fd, backlog_for(call)) < 0)
                return -errno;
        verdict result = read_port(copy, bound.number);
        /* A socket that has failed to connect loses the port that the kernel had chosen for it. */
        if (result || copy->ends.port.on_host != bound.on_host)
                return result ?: -EINVAL;
        return verdict_of(note_server(call, copy, &keeper));
}

static verdict listen_alone(const struct call *call, struct socket_copy *copy)
{
        const union socket_address anywhere = { .any.sa_family = (sa_family_t)copy->family };
        verdict result = copy->ends.port.number ? 0 : bind_alone(copy, &anywhere);

        if (result || has_rival_server(copy, &copy->ends.port))
                return result ?: -EADDRINUSE;
        result = listen_beside_keeper(call, copy);
        return result == -EADDRINUSE ? move_elsewhere(call, copy) ?: listen_beside_keeper(call, copy)
                                     : result;
}

verdict listen_on_loopback(const struct call *call, struct socket_copy *copy)
{
        pthread_mutex_lock(&lock);
        reread_ends(copy);
        verdict result = listen_alone(call, copy);
        pthread_mutex_unlock(&lock);
        return result;
}
