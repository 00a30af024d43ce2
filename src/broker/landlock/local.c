#include "broker/landlock/local.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "broker/landlock/naming.h"
#include "broker/landlock/places.h"

enum {
        TWIN_MARK = '~',
        TURN_US = 50000, /* how long a twin waits for room before it looks at its caller again */
};

static bool has_path(const struct address *address)
{
        return address->local.sun_path[0];
}

/* The sandbox's abstract names start with its token, so they are never the host's. A name that a worker has
 * from getsockname has the token already, and a twin's has it with TWIN_MARK as its first letter. */
static void set_apart(const struct enclosure *enclosure, struct address *address)
{
        const size_t token = strlen(enclosure->token), room = sizeof address->local.sun_path - 1 - token;
        const socklen_t start = offsetof(struct sockaddr_un, sun_path) + 1;
        char *name = address->local.sun_path + 1;

        /* Without a name, the kernel would pick one among the host's. */
        if (address->size < start && random_name(name, token + 1, NULL) == 0)
                address->size = start + (socklen_t)token;
        if (address->size < start)
                return;
        if (address->size >= start + token && !memcmp(name + 1, enclosure->token + 1, token - 1)) {
                *name = *enclosure->token;
                return;
        }
        size_t size = address->size - start < room ? address->size - start : room;
        memmove(name + token, name, size);
        memcpy(name, enclosure->token, token);
        address->size = start + (socklen_t)(token + size);
}

static uint64_t has_local_twin(const struct socket_copy *copy, const void *sought)
{
        (void)sought;
        return copy->family == AF_UNIX && copy->twin >= 0;
}

/* A receiver sees the twin's name as the sender's, and what it sends there must reach the socket itself. */
static verdict bind_abstract(const struct socket_copy *copy, struct address *address)
{
        if (bind(copy->fd, &address->internet.any, address->size) < 0)
                return -errno;
        address->local.sun_path[1] = TWIN_MARK;
        return copy->twin < 0 ? 0 : verdict_of(bind(copy->twin, &address->internet.any, address->size));
}

verdict bind_locally(const struct call *call, const struct socket_copy *copy, struct address address)
{
        if (has_path(&address))
                return bind_to_path(call, copy->fd, copy->twin, address.local.sun_path);
        set_apart(enclosure_of(call), &address);
        return bind_abstract(copy, &address);
}

/* Turns an address of the worker's into one for the broker, which holds while `file` is open. As under a
 * mount, a socket can be used even if its grant is read-only. */
static verdict locate(const struct call *call, struct address *address, struct found_file *file)
{
        if (!has_path(address)) {
                set_apart(enclosure_of(call), address);
                return 0;
        }
        if (judge_file(call, call_resolve(call, AT_FDCWD, address->local.sun_path, 0), TO_READ, file) < 0)
                return -errno;
        if (!file->rule || !shows_host(file->rule))
                return -EACCES;
        snprintf(address->local.sun_path, sizeof address->local.sun_path, "%s",
                 descriptor_path(file->fd).text);
        address->size = sizeof address->local;
        return 0;
}

/* A socket for datagrams stays unconnected, or else it would take nothing from its peer's twin. */
verdict connect_locally(const struct call *call, const struct socket_copy *copy, struct address address)
{
        scoped_file struct found_file file = { .fd = -1 };
        verdict refusal = address.local.sun_family == AF_UNSPEC ? 0 : locate(call, &address, &file);

        if (copy->twin >= 0)
                drop_closed_copies(has_local_twin, NULL);
        return refusal
                       ?: verdict_of(connect(copy->twin < 0 ? copy->fd : copy->twin, &address.internet.any,
                                             address.size));
}

int prepare_local_twin(int twin)
{
        return setsockopt(twin, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ 0, TURN_US },
                          sizeof(struct timeval));
}

/* The kernel lets only a fatal signal end a call that the broker has taken. */
static bool has_signal(const struct call *call)
{
        return (call_status(call, "SigPnd", 16) | call_status(call, "ShdPnd", 16)) &
               ~call_status(call, "SigBlk", 16);
}

static uint64_t sending_deadline(int socket)
{
        struct timeval limit = { 0 };

        getsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, &(socklen_t){ sizeof limit });
        uint64_t span = timeval_ns(limit);
        return span ? clock_now() + span : UINT64_MAX;
}

verdict send_locally(const struct call *call, const struct socket_copy *copy, struct datagram *datagram)
{
        scoped_file struct found_file file = { .fd = -1 };
        struct address *to = &datagram->to;
        verdict refusal = to->size ? locate(call, to, &file) : 0;
        const uint64_t deadline = sending_deadline(copy->fd);

        if (refusal)
                return refusal;
        for (int flags = MSG_DONTWAIT;; flags = 0) {
                drop_closed_copies(has_local_twin, NULL);
                ssize_t sent = sendto(copy->twin, datagram->data, datagram->size, flags | MSG_NOSIGNAL,
                                      to->size ? &to->internet.any : NULL, to->size);

                if (sent >= 0 || errno != EAGAIN)
                        return verdict_of(sent);
                if (!may_wait(copy, datagram->flags) || clock_now() >= deadline)
                        return -EAGAIN;
                if (!call_is_valid(call) || (!flags && has_signal(call)))
                        return -EINTR;
                call_may_block(call);
        }
}
