/* The addresses and datagrams of a worker's calls, as the broker's own copies. */
#pragma once

#include <stdalign.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "broker/landlock/copies.h"

enum {
        LARGEST_DATAGRAM = 256 * 1024, /* above what Linux takes by default */
        LARGEST_CONTROL = 2048,
};

struct address {
        union {
                union socket_address internet;
                struct sockaddr_un local;
                char ended[sizeof(struct sockaddr_storage) + 1]; /* a path need not bring its NUL */
        };
        socklen_t size;
};

struct datagram {
        struct address to; /* of size 0 if it goes to the peer */
        char *data;
        size_t size;
        int flags;
        alignas(struct cmsghdr) char control[LARGEST_CONTROL]; /* only what cannot change its way */
        size_t control_size;
};

#define scoped_datagram scoped(datagram_release)

static inline void datagram_release(struct datagram *datagram)
{
        free(take(datagram->data));
}

/* A msghdr with a copy of its pieces. All its pointers are the caller's. */
struct callers_message {
        struct msghdr header;
        struct iovec pieces[IOV_MAX];
};

/* These give 0 or a negated errno. */
verdict read_socket_address(const struct call *call, uint64_t at, socklen_t size, struct address *address);

/* Whether this socket can use that address. One for UDP over IPv6 can send to an address of IPv4. */
verdict check_family(const struct socket_copy *copy, const struct address *address, bool is_destination);

/* The message of a call that sends or receives. Only sendmmsg has an `index` above 0. */
verdict read_message(const struct call *call, size_t index, struct callers_message *message);

verdict read_datagram(const struct call *call, const struct callers_message *message,
                      struct datagram *datagram);

/* Spreads the data over the message's pieces, as far as they have room. */
verdict write_pieces(const struct call *call, const struct callers_message *message, const char *data,
                     size_t size);

/* Whether a call with these flags blocks on this socket. */
bool may_wait(const struct socket_copy *copy, int flags);
