/* A socket stays in the namespace that it was made in, whoever holds it. So the helper can serve the worker's
 * loopback from outside, and nobody else can connect. */
#include <sys/socket.h>

#include "network/network.h"

static int open_listener(uint16_t port, int *listener, cloche_error *error)
{
        struct sockaddr_in address = {
                .sin_family = AF_INET,
                .sin_port = htons(port),
                .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
        };

        *listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (*listener < 0 || bind(*listener, (struct sockaddr *)&address, sizeof address) < 0 ||
            listen(*listener, SOMAXCONN) < 0)
                return fail_errno(error, "cannot open port %u on the worker's loopback", port);
        return 0;
}

static bool send_listener(int handover, int listener)
{
        union {
                struct cmsghdr header;
                char space[CMSG_SPACE(sizeof listener)];
        } control = { .space = { 0 } };
        struct msghdr message = {
                .msg_iov = &(struct iovec){ "", 1 },
                .msg_iovlen = 1,
                .msg_control = &control,
                .msg_controllen = sizeof control,
        };

        control.header.cmsg_len = CMSG_LEN(sizeof listener);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &listener, sizeof listener);
        return TEMP_FAILURE_RETRY(sendmsg(handover, &message, MSG_NOSIGNAL)) == 1;
}

int network_listen(int handover, const uint16_t *ports, size_t count, cloche_error *error)
{
        bool sent = true;
        char up;

        for (size_t i = 0; i < count && sent; i++) {
                scoped_fd int listener = -1;

                TRY(open_listener(ports[i], &listener, error));
                sent = send_listener(handover, listener);
        }
        if (!sent || TEMP_FAILURE_RETRY(recv(handover, &up, 1, 0)) != 1)
                return fail(error, "the network helper cloche-relay did not come up");
        return 0;
}
