#include "base/channel.h"

#include <stdalign.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/file.h"

enum {
        /* Well below the size of a socket's buffer, which bounds a packet. */
        LARGEST_INLINE_BODY = 64 * 1024,
};

struct header {
        char version[24];
        uint64_t type, size;
};

struct control {
        alignas(struct cmsghdr) char space[CMSG_SPACE((MAXIMUM_PASSED_FDS + 1) * sizeof(int))];
};

int channel_open(int *near, int *far, cloche_error *error)
{
        int ends[2];

        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
                return fail_errno(error, "cannot make a socket between Cloche's processes");
        *near = ends[0];
        *far = ends[1];
        return 0;
}

static int store_body(struct bytes body)
{
        struct rlimit limit;

        /* Writing past the limit would raise SIGXFSZ in the library's host. */
        TRY(getrlimit(RLIMIT_FSIZE, &limit));
        errno = EFBIG;
        if (body.size > limit.rlim_cur)
                return -1;
        scoped_fd int file = memfd_create("cloche-message", MFD_CLOEXEC);
        return file < 0 || write_all(file, body.data, body.size) < 0 ? -1 : take_fd(&file);
}

static int send_packet(int channel, unsigned type, struct bytes body, const struct descriptors *passed,
                       enum channel_wait wait)
{
        struct header header = { CLOCHE_VERSION, type, body.size };
        struct iovec parts[] = { { &header, sizeof header }, { (void *)body.data, body.size } };
        struct msghdr packet = { .msg_iov = parts, .msg_iovlen = COUNT(parts) };
        struct control control = { 0 };
        struct cmsghdr *rights = (struct cmsghdr *)control.space;
        size_t size = passed->count * sizeof(int);
        scoped_fd int file = -1;

        memcpy(CMSG_DATA(rights), passed->items, size);
        if (body.size > LARGEST_INLINE_BODY) {
                TRY(file = store_body(body));
                memcpy(CMSG_DATA(rights) + size, &file, sizeof file);
                size += sizeof file;
                packet.msg_iovlen = 1;
        }
        if (size) {
                rights->cmsg_len = CMSG_LEN(size);
                rights->cmsg_level = SOL_SOCKET;
                rights->cmsg_type = SCM_RIGHTS;
                packet.msg_control = rights;
                packet.msg_controllen = CMSG_SPACE(size);
        }
        int flags = MSG_NOSIGNAL | (wait == CHANNEL_NO_WAIT ? MSG_DONTWAIT : 0);
        return TEMP_FAILURE_RETRY(sendmsg(channel, &packet, flags)) < 0 ? -1 : 0;
}

int channel_send(int channel, unsigned type, const void *body, size_t size, enum channel_wait wait)
{
        if (send_packet(channel, type, (struct bytes){ body, size }, &(struct descriptors){ 0 }, wait) == 0)
                return 0;
        /* The peer would wait for ever for the lost message. */
        if (errno == ENOMEM || errno == ENOBUFS)
                shutdown(channel, SHUT_WR);
        return -1;
}

int channel_write(int channel, unsigned type, wire_description describe, void *object, cloche_error *error)
{
        scoped(wire_release) struct wire wire = { 0 };

        describe(&wire, object);
        TRY(buffer_check(&wire.written, error));
        errno = ETOOMANYREFS;
        if (wire.broken ||
            send_packet(channel, type, buffer_bytes(&wire.written), &wire.descriptors, CHANNEL_WAIT) < 0)
                return fail_errno(error, "cannot reach another of Cloche's processes");
        return 0;
}

/* A socket that holds itself is garbage once it is closed, and the kernel collects it with all that it holds.
 */
void channel_discard(int *fd)
{
        scoped_fd int sender = -1, holder = -1;
        struct descriptors garbage = { { *fd }, .count = 2 };

        if (*fd >= 0 && channel_open(&sender, &holder, NULL) == 0) {
                garbage.items[1] = holder;
                send_packet(sender, 0, bytes_of(""), &garbage, CHANNEL_NO_WAIT);
        }
        close_fd(fd);
}

/* `file` gets the descriptor of a large body, which comes last. */
static void take_descriptors(struct msghdr *packet, bool has_file, struct descriptors *passed, int *file)
{
        struct cmsghdr *rights = CMSG_FIRSTHDR(packet);
        size_t count = rights && rights->cmsg_type == SCM_RIGHTS
                               ? (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int)
                               : 0;

        for (size_t i = 0; i < count; i++) {
                int fd;

                memcpy(&fd, CMSG_DATA(rights) + i * sizeof fd, sizeof fd);
                if (has_file && i == count - 1)
                        *file = fd;
                else if (i < MAXIMUM_PASSED_FDS)
                        passed->items[passed->count++] = fd;
                else
                        close(fd);
        }
}

static int fail_as_damaged(cloche_error *error)
{
        errno = EBADMSG;
        return fail_errno(error, "a message between Cloche's processes arrived damaged");
}

static int keep_body(struct message *message, size_t size, struct bytes sent, int file, cloche_error *error)
{
        if (file < 0 && sent.size != size)
                return fail_as_damaged(error);
        char *body = size ? arena_allocate(&message->arena, size) : NULL;
        if (size && !body)
                return fail_memory(error);
        message->body = (struct bytes){ body, size };
        if (file >= 0)
                return pread(file, body, size, 0) == (ssize_t)size ? 0 : fail_as_damaged(error);
        if (size)
                memcpy(body, sent.data, size);
        return 0;
}

static ssize_t receive_packet(int channel, struct msghdr *packet, enum channel_wait wait)
{
        int flags = MSG_CMSG_CLOEXEC | (wait == CHANNEL_WAIT ? 0 : MSG_DONTWAIT) |
                    (wait == CHANNEL_PEEK ? MSG_PEEK : 0);
        ssize_t size = TEMP_FAILURE_RETRY(recvmsg(channel, packet, flags));

        /* A peer that left messages unread resets the connection, but what it sent is still there. */
        if (size < 0 && errno == ECONNRESET)
                size = TEMP_FAILURE_RETRY(recvmsg(channel, packet, flags));
        if (size == 0)
                errno = EPIPE;
        return size;
}

int channel_receive(int channel, enum channel_wait wait, struct message *message, cloche_error *error)
{
        static const struct header own = { .version = CLOCHE_VERSION };
        struct header header = { 0 };
        char body[LARGEST_INLINE_BODY];
        struct control control;
        struct iovec parts[] = { { &header, sizeof header }, { body, sizeof body } };
        struct msghdr packet = { .msg_iov = parts,
                                 .msg_iovlen = COUNT(parts),
                                 .msg_control = &control,
                                 .msg_controllen = sizeof control };
        scoped_fd int file = -1;
        ssize_t size = receive_packet(channel, &packet, wait);

        if (size <= 0)
                return fail_errno(error, "cannot hear from another of Cloche's processes");
        take_descriptors(&packet, header.size > LARGEST_INLINE_BODY, &message->descriptors, &file);
        if ((size_t)size < sizeof header || memcmp(header.version, own.version, sizeof own.version) != 0)
                return fail_as(error, CLOCHE_ERROR_SYSTEM,
                               "two of Cloche's processes are of different versions; install Cloche whole");

        struct bytes sent = { body, (size_t)size - sizeof header };
        message->type = (unsigned)header.type;
        errno = EMFILE;
        int result = packet.msg_flags & MSG_CTRUNC ? fail_errno(error, "cannot receive descriptors")
                                                   : keep_body(message, header.size, sent, file, error);
        explicit_bzero(body, sent.size);
        return result;
}

bool message_copy(const struct message *message, void *body, size_t size)
{
        return message->body.size == size && memcpy(body, message->body.data, size);
}

int message_read(struct message *message, wire_description describe, void *object, cloche_error *error)
{
        struct wire wire = { .arena = &message->arena,
                             .unread = message->body,
                             .descriptors = message->descriptors };

        describe(&wire, object);
        TRY(arena_check(&message->arena, 0, error));
        if (wire.broken || wire.unread.size || wire.descriptors_read != wire.descriptors.count)
                return fail_as_damaged(error);
        message->descriptors.count = 0;
        return 0;
}

void message_release(struct message *message)
{
        while (message->descriptors.count)
                close_fd(&message->descriptors.items[--message->descriptors.count]);
        arena_release(&message->arena);
        message->body = (struct bytes){ 0 };
}
