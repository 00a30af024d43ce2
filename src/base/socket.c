#include "base/socket.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct parcel {
        char byte;
        struct iovec data;
        struct msghdr message;
        union {
                struct cmsghdr header;
                char space[CMSG_SPACE(MAXIMUM_PASSED_FDS * sizeof(int))];
        } control;
};

static void prepare(struct parcel *parcel, size_t count)
{
        memset(parcel, 0, sizeof *parcel);
        parcel->data = (struct iovec){ &parcel->byte, 1 };
        parcel->message = (struct msghdr){ .msg_iov = &parcel->data,
                                           .msg_iovlen = 1,
                                           .msg_control = &parcel->control,
                                           .msg_controllen = CMSG_SPACE(count * sizeof(int)) };
}

int send_descriptors(int socket, const int *fds, size_t count)
{
        struct parcel parcel;
        struct cmsghdr *header = &parcel.control.header;

        prepare(&parcel, count);
        header->cmsg_len = CMSG_LEN(count * sizeof *fds);
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(header), fds, count * sizeof *fds);
        return TEMP_FAILURE_RETRY(sendmsg(socket, &parcel.message, MSG_NOSIGNAL)) < 0 ? -1 : 0;
}

int receive_descriptors(int socket, int *fds, size_t count)
{
        struct parcel parcel;
        int received[MAXIMUM_PASSED_FDS];

        prepare(&parcel, count);
        ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &parcel.message, MSG_CMSG_CLOEXEC));
        if (size < 0)
                return -1;

        struct cmsghdr *header = CMSG_FIRSTHDR(&parcel.message);
        size_t arrived = header && header->cmsg_type == SCM_RIGHTS
                                 ? (header->cmsg_len - CMSG_LEN(0)) / sizeof(int)
                                 : 0;
        memcpy(received, CMSG_DATA(&parcel.control.header), arrived * sizeof(int));
        if (arrived == count && !(parcel.message.msg_flags & MSG_CTRUNC)) {
                memcpy(fds, received, count * sizeof(int));
                return 0;
        }
        while (arrived)
                close(received[--arrived]);
        errno = size ? EBADMSG : EPIPE;
        return -1;
}
