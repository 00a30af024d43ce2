/* The broker's copies of a worker's sockets.
 *
 * To connect or bind for a worker the broker needs the socket, and a container's filter refuses pidfd_getfd.
 * So the broker makes each socket and keeps a copy. A copy keeps the socket from closing, and is dropped as
 * soon as the socket is connected or listens. */
#pragma once

#include "broker/landlock/enclosure.h"

struct socket_copy {
        int fd;
        ino_t inode;
        int family, type;
        bool shares_port; /* the worker has asked for SO_REUSEPORT */
};

#define scoped_copy scoped(socket_copy_release)

static inline void socket_copy_release(struct socket_copy *copy)
{
        close_fd(&copy->fd);
}

/* Answers the call with this socket, and takes it over. */
verdict give_socket(const struct call *call, struct socket_copy copy, bool close_on_exec);

/* For the socket that is the call's first argument. Gives 0, -EISCONN if its copy has been dropped, or
 * another negated errno. Release `copy` in each case. */
verdict borrow_copy(const struct call *call, struct socket_copy *copy);

void note_port_sharing(const struct socket_copy *copy, bool shares_port);
void drop_copy(const struct socket_copy *copy);

/* Drops the copies of the sockets that every worker has closed. */
void drop_abandoned_copies(void);
