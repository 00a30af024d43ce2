/* The broker's copies of a worker's sockets.
 *
 * To connect or bind for a worker the broker needs the socket, and a container's filter refuses pidfd_getfd.
 * So the broker makes each socket and keeps a copy. A copy keeps the socket from closing, and that of a
 * stream is dropped as soon as it is connected or listens. */
#pragma once

#include "broker/landlock/enclosure.h"
#include "broker/landlock/ports.h"

/* What the worker has asked for, where the socket itself does not show it. */
struct socket_ends {
        struct own_port port;
        struct in6_addr peer;
        uint16_t peer_port; /* for UDP, as are the next two */
        bool has_peer;
        uint16_t inbox; /* the port that the socket has in truth */
};

struct socket_copy {
        int fd;
        int twin; /* see datagrams.h; -1 if it has none */
        ino_t inode;
        int family, type;
        unsigned sharing; /* a bit for each of SO_REUSEADDR and SO_REUSEPORT that the worker has set */
        struct socket_ends ends;
};

#define NO_COPY ((struct socket_copy){ .fd = -1, .twin = -1 })
#define scoped_copy scoped(socket_copy_release)

static inline void socket_copy_release(struct socket_copy *copy)
{
        close_fd(&copy->fd);
        close_fd(&copy->twin);
}

/* Answers the call with this socket, and takes it over. */
verdict give_socket(const struct call *call, struct socket_copy *copy, bool close_on_exec);

/* For the socket that is the call's first argument. Gives 0, -EISCONN if its copy has been dropped, or
 * another negated errno. Release `copy` in each case. It gets the inode even with -EISCONN. */
verdict borrow_copy(const struct call *call, struct socket_copy *copy);

/* Gives 0 for a socket that does not fit at all. */
typedef uint64_t socket_rank(const struct socket_copy *copy, const void *sought);

/* The same for the socket of the highest rank that a worker still has open, or -ENOENT. */
verdict borrow_best_copy(socket_rank *rank, const void *sought, struct socket_copy *copy);

/* For another open socket of the same type as `copy`, which is bound to some of `wanted`. */
verdict borrow_rival(const struct socket_copy *copy, const struct own_port *wanted,
                     struct socket_copy *rival);

/* Drops the copies of those sockets with a rank that every worker has closed. */
void drop_closed_copies(socket_rank *rank, const void *sought);

/* The same for all sockets, by a search of all processes. */
void drop_abandoned_copies(void);

/* While the sum of the changes is above 0, the copy stays although no worker has the socket. */
void count_as_open(const struct socket_copy *copy, int change);

void note_sharing(const struct socket_copy *copy, int option, bool is_on);
void note_ends(const struct socket_copy *copy);

/* Another thread may have noted them since the copy was borrowed. */
void reread_ends(struct socket_copy *copy);

void drop_copy(const struct socket_copy *copy);
