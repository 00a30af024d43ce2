#include "broker/landlock/message.h"

#include <fcntl.h>
#include <netinet/udp.h>
#include <sys/param.h>

enum {
        SHORTEST_IPV6_ADDRESS = offsetof(struct sockaddr_in6, sin6_scope_id),
};

verdict read_socket_address(const struct call *call, uint64_t at, socklen_t size, struct address *address)
{
        *address = (struct address){ .size = size };
        if (size < sizeof(sa_family_t) || size >= sizeof address->ended)
                return -EINVAL;
        return verdict_of(call_read(call, at, address, size));
}

verdict check_family(const struct socket_copy *copy, const struct address *address, bool is_destination)
{
        const int family = address->internet.any.sa_family;

        if (copy->family == AF_UNIX)
                return family == AF_UNIX && address->size <= sizeof address->local ? 0 : -EINVAL;
        if (family != copy->family && !(family == AF_INET && is_destination && copy->type == SOCK_DGRAM))
                return -EAFNOSUPPORT;
        return address->size < (family == AF_INET ? sizeof(struct sockaddr_in) : SHORTEST_IPV6_ADDRESS)
                       ? -EINVAL
                       : 0;
}

static void *pointer(uint64_t argument)
{
        return (void *)(uintptr_t)argument; // NOLINT(performance-no-int-to-ptr): it is the caller's
}

static verdict read_pieces(const struct call *call, struct callers_message *message)
{
        const struct msghdr *header = &message->header;

        if (header->msg_iovlen > COUNT(message->pieces))
                return -EMSGSIZE;
        return verdict_of(call_read(call, (uintptr_t)header->msg_iov, message->pieces,
                                    header->msg_iovlen * sizeof *message->pieces));
}

verdict read_message(const struct call *call, size_t index, struct callers_message *message)
{
        const uint64_t *arguments = call->arguments;
        struct msghdr *header = &message->header;

        switch (call->number) {
        case SYS_writev:
                *header = (struct msghdr){ .msg_iov = pointer(arguments[1]), .msg_iovlen = arguments[2] };
                return read_pieces(call, message);
        case SYS_sendmsg:
        case SYS_sendmmsg:
        case SYS_recvmsg:
                return verdict_of(call_read(call, arguments[1] + index * sizeof(struct mmsghdr), header,
                                            sizeof *header))
                               ?: read_pieces(call, message);
        case SYS_sendto:
                *header = (struct msghdr){ pointer(arguments[4]), (socklen_t)arguments[5], .msg_iovlen = 1 };
                break;
        default:
                *header = (struct msghdr){ .msg_iovlen = 1 };
        }
        *message->pieces = (struct iovec){ pointer(arguments[1]), arguments[2] };
        return 0;
}

static bool only_marks(const struct cmsghdr *part)
{
        const int type = part->cmsg_type;

        return (part->cmsg_level == SOL_UDP && type == UDP_SEGMENT) ||
               (part->cmsg_level == SOL_IP && (type == IP_TOS || type == IP_TTL)) ||
               (part->cmsg_level == SOL_IPV6 && (type == IPV6_TCLASS || type == IPV6_HOPLIMIT));
}

/* The broker cannot get at the caller's descriptors. */
static verdict read_control(const struct call *call, const struct msghdr *callers, struct datagram *datagram)
{
        alignas(struct cmsghdr) char control[LARGEST_CONTROL];
        struct msghdr own = { .msg_control = control, .msg_controllen = callers->msg_controllen };

        if (own.msg_controllen > sizeof control)
                return -ENOBUFS;
        if (call_read(call, (uintptr_t)callers->msg_control, control, own.msg_controllen) < 0)
                return -errno;
        for (struct cmsghdr *part = CMSG_FIRSTHDR(&own); part; part = CMSG_NXTHDR(&own, part)) {
                if (part->cmsg_len < sizeof *part ||
                    part->cmsg_len > (size_t)(control + own.msg_controllen - (char *)part))
                        return -EINVAL;
                if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS)
                        return -EOPNOTSUPP;
                if (only_marks(part)) {
                        memcpy(datagram->control + datagram->control_size, part, part->cmsg_len);
                        datagram->control_size += CMSG_ALIGN(part->cmsg_len);
                }
        }
        return 0;
}

static verdict read_data(const struct call *call, const struct callers_message *message,
                         struct datagram *datagram)
{
        const struct iovec *end = message->pieces + message->header.msg_iovlen;
        size_t size = 0;

        for (const struct iovec *piece = message->pieces; piece < end; piece++)
                if (piece->iov_len > LARGEST_DATAGRAM || (size += piece->iov_len) > LARGEST_DATAGRAM)
                        return -EMSGSIZE;
        if (!(datagram->data = malloc(size + 1)))
                return -ENOMEM;
        for (const struct iovec *piece = message->pieces; piece < end; datagram->size += piece++->iov_len)
                if (call_read(call, (uintptr_t)piece->iov_base, datagram->data + datagram->size,
                              piece->iov_len) < 0)
                        return -errno;
        return 0;
}

verdict read_datagram(const struct call *call, const struct callers_message *message,
                      struct datagram *datagram)
{
        const struct msghdr *header = &message->header;
        verdict refusal = 0;

        if (header->msg_name && header->msg_namelen)
                refusal = read_socket_address(call, (uintptr_t)header->msg_name, header->msg_namelen,
                                              &datagram->to);
        if (!refusal && header->msg_controllen)
                refusal = read_control(call, header, datagram);
        return refusal ?: read_data(call, message, datagram) ?: call_is_valid(call) ? 0 : -EINTR;
}

verdict write_pieces(const struct call *call, const struct callers_message *message, const char *data,
                     size_t size)
{
        for (size_t i = 0; size && i < message->header.msg_iovlen; i++) {
                const size_t part = MIN(size, message->pieces[i].iov_len);

                if (call_write(call, (uintptr_t)message->pieces[i].iov_base, data, part) < 0)
                        return -errno;
                data += part;
                size -= part;
        }
        return 0;
}

bool may_wait(const struct socket_copy *copy, int flags)
{
        return !(flags & MSG_DONTWAIT) && !(fcntl(copy->fd, F_GETFL) & O_NONBLOCK);
}
