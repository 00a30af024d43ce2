#include "broker/landlock/datagrams.h"

#include <fcntl.h>
#include <sys/param.h>

#include "broker/landlock/local.h"
#include "broker/landlock/pump.h"
#include "broker/landlock/reserved.h"
#include "broker/landlock/udp.h"

int make_twin(struct socket_copy *copy)
{
        /* It takes effect although the socket is not connected, and nothing undoes it. */
        if (shutdown(copy->fd, SHUT_WR) < 0 && errno != ENOTCONN)
                return -1;
        TRY(copy->twin = socket(copy->family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
        return copy->family == AF_UNIX ? prepare_local_twin(copy->twin) : prepare_udp_twin(copy->twin);
}

/* The rules bring calls on other descriptors too. */
static bool borrow_with_twin(const struct call *call, struct socket_copy *copy)
{
        return borrow_copy(call, copy) == 0 && copy->twin >= 0;
}

static int flags_of(const struct call *call)
{
        const int *position = call->rule->data;

        return position ? (int)call->arguments[*position] : 0;
}

static verdict send_message(const struct call *call, struct socket_copy *copy, size_t index)
{
        scoped_datagram struct datagram datagram = { .flags = flags_of(call) };
        struct callers_message message;
        verdict refusal = read_message(call, index, &message) ?: read_datagram(call, &message, &datagram);

        if (refusal || (datagram.to.size && (refusal = check_family(copy, &datagram.to, true))))
                return refusal;
        return copy->family == AF_UNIX ? send_locally(call, copy, &datagram)
                                       : send_udp(call, copy, &datagram);
}

static verdict send_messages(const struct call *call, struct socket_copy *copy)
{
        const unsigned count = MIN((unsigned)call->arguments[2], IOV_MAX);

        for (unsigned i = 0; i < count; i++) {
                const uint64_t size_at =
                        call->arguments[1] + i * sizeof(struct mmsghdr) + offsetof(struct mmsghdr, msg_len);
                verdict sent = send_message(call, copy, i);

                if (sent < 0)
                        return i ? i : sent;
                call_write(call, size_at, &(unsigned){ (unsigned)sent }, sizeof(unsigned));
        }
        return count;
}

static verdict on_send(struct call *call)
{
        scoped_copy struct socket_copy copy;

        if (!borrow_with_twin(call, &copy))
                return VERDICT_PASS;
        return call->number == SYS_sendmmsg ? send_messages(call, &copy) : send_message(call, &copy, 0);
}

/* All but the data. */
static verdict tell_envelope(const struct call *call, const struct msghdr *callers, const struct msghdr *own)
{
        struct msghdr told = *callers;

        if (call->number == SYS_recvfrom)
                return tell_address(call, call->arguments[4], call->arguments[5], own->msg_name,
                                    own->msg_namelen);
        told.msg_namelen = callers->msg_name ? own->msg_namelen : 0;
        told.msg_controllen = own->msg_controllen;
        told.msg_flags = own->msg_flags;
        if (call_write(call, (uintptr_t)told.msg_name, own->msg_name,
                       MIN(callers->msg_namelen, told.msg_namelen)) < 0 ||
            call_write(call, (uintptr_t)told.msg_control, own->msg_control, told.msg_controllen) < 0)
                return -errno;
        return verdict_of(call_write(call, call->arguments[1], &told, sizeof told));
}

static verdict receive_message(const struct call *call, const struct socket_copy *copy,
                               const struct callers_message *message)
{
        union socket_address sender = { 0 };
        alignas(struct cmsghdr) char control[LARGEST_CONTROL];
        scoped_free char *data = malloc(UINT16_MAX);
        struct iovec room = { data, 0 };
        struct msghdr own = { &sender, sizeof sender, &room,
                              1,       control,       MIN(message->header.msg_controllen, sizeof control),
                              0 };

        for (size_t i = 0; i < message->header.msg_iovlen; i++)
                room.iov_len += MIN(message->pieces[i].iov_len, UINT16_MAX - room.iov_len);
        ssize_t size = data ? recvmsg(copy->fd, &own, flags_of(call) | MSG_DONTWAIT) : -1;
        if (size < 0)
                return -errno;
        restore_sender(&sender);
        return write_pieces(call, message, data, MIN((size_t)size, room.iov_len))
                       ?: tell_envelope(call, &message->header, &own) ?: size;
}

/* Resolvers check that an answer comes from the port that they asked. A wait is left to the kernel, where a
 * signal can end it. */
static verdict on_receive(struct call *call)
{
        scoped_copy struct socket_copy copy = NO_COPY;
        struct callers_message message;

        if (!has_moved_udp_ports() || !borrow_with_twin(call, &copy) || copy.family == AF_UNIX)
                return VERDICT_PASS;
        verdict received = read_message(call, 0, &message) ?: receive_message(call, &copy, &message);
        return received == -EAGAIN && may_wait(&copy, flags_of(call)) ? VERDICT_PASS : received;
}

static verdict on_asking_peer(struct call *call)
{
        scoped_copy struct socket_copy copy;
        struct address peer = { .size = sizeof peer.local };

        if (!borrow_with_twin(call, &copy))
                return VERDICT_PASS;
        if (copy.ends.has_peer)
                return tell_name(call, spell_address(copy.family, &copy.ends.peer, copy.ends.peer_port));
        if (getpeername(copy.twin, &peer.internet.any, &peer.size) < 0)
                return -errno;
        return tell_address(call, call->arguments[1], call->arguments[2], &peer, peer.size);
}

/* The kernel does it, but says that the socket is not connected. */
static verdict on_shutdown(struct call *call)
{
        scoped_copy struct socket_copy copy;

        if (!borrow_with_twin(call, &copy) || !copy.ends.has_peer)
                return VERDICT_PASS;
        return shutdown(copy.fd, (int)call->arguments[1]) < 0 && errno != ENOTCONN ? -errno : 0;
}

static verdict on_duplicating(struct call *call)
{
        const bool is_plain = call->number == SYS_dup;
        const int least = is_plain ? 0 : (int)call->arguments[2];
        scoped_copy struct socket_copy copy;

        if (least < 0 || least > RESERVED_BITS || !borrow_with_twin(call, &copy))
                return VERDICT_PASS;
        const bool close_on_exec = !is_plain && (int)call->arguments[1] == F_DUPFD_CLOEXEC;
        return answer_at_reserved_number(call, copy.fd, close_on_exec) < 0 ? -errno : VERDICT_GIVEN;
}

static verdict on_moving(struct call *call)
{
        scoped_copy struct socket_copy copy = NO_COPY;
        const bool stays_reserved = (call->arguments[1] & RESERVED_BITS) == RESERVED_BITS;

        return !stays_reserved && borrow_with_twin(call, &copy) && copy.ends.has_peer
                       ? pump_for_caller(call, &copy)
                       : VERDICT_PASS;
}

#define FLAGS_AT(position)   \
        .data = &(const int) \
        {                    \
                position     \
        }

static const struct call_rule rules[] = {
        { SYS_write, { IS_RESERVED(0) }, .handler = on_send },
        { SYS_writev, { IS_RESERVED(0) }, .handler = on_send },
        { SYS_sendto, { IS_RESERVED(0) }, .handler = on_send, FLAGS_AT(3) },
        { SYS_sendmsg, { IS_RESERVED(0) }, .handler = on_send, FLAGS_AT(2) },
        { SYS_sendmmsg, { IS_RESERVED(0) }, .handler = on_send, FLAGS_AT(3) },
        { SYS_recvfrom, { IS_RESERVED(0), IS_NOT_INT(4, 0) }, .handler = on_receive, FLAGS_AT(3) },
        { SYS_recvmsg, { IS_RESERVED(0) }, .handler = on_receive, FLAGS_AT(2) },
        { SYS_shutdown, { IS_RESERVED(0) }, .handler = on_shutdown },
        { SYS_getpeername, { IS_RESERVED(0) }, .handler = on_asking_peer },
        { SYS_dup, { IS_RESERVED(0) }, .handler = on_duplicating },
        { SYS_dup2, { IS_RESERVED(0) }, .handler = on_moving },
        { SYS_dup3, { IS_RESERVED(0) }, .handler = on_moving },
        { SYS_fcntl, { IS_RESERVED(0), IS_INT(1, F_DUPFD) }, .handler = on_duplicating },
        { SYS_fcntl, { IS_RESERVED(0), IS_INT(1, F_DUPFD_CLOEXEC) }, .handler = on_duplicating },
};

const struct rule_set enclosed_datagrams = { .rules = rules,
                                             .count = COUNT(rules),
                                             .needed_for = "--backend landlock" };

/* Streams have less use for these, so they can come to the broker from every descriptor. That serves a socket
 * which the worker has moved, or has got from another process. */
static const struct call_rule addressed[] = {
        { SYS_sendto, { IS_NOT_INT(5, 0) }, .handler = on_send, FLAGS_AT(3) },
        { SYS_sendmsg, .handler = on_send, FLAGS_AT(2) },
        { SYS_sendmmsg, .handler = on_send, FLAGS_AT(3) },
};

const struct rule_set addressed_datagrams = { .rules = addressed,
                                              .count = COUNT(addressed),
                                              .needed_for = "--backend landlock" };
