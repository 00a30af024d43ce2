/* A socket stays in the namespace that it was made in, whoever holds it. So the helper can serve the worker's
 * loopback from outside, and nobody else can connect. */
#include <sys/socket.h>

#include "base/socket.h"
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

int network_listen(int handover, const uint16_t *ports, size_t count, cloche_error *error)
{
        bool sent = true;
        char up;

        for (size_t i = 0; i < count && sent; i++) {
                scoped_fd int listener = -1;

                TRY(open_listener(ports[i], &listener, error));
                sent = send_descriptors(handover, &listener, 1) == 0;
        }
        if (!sent || TEMP_FAILURE_RETRY(recv(handover, &up, 1, 0)) != 1)
                return fail_as(error, CLOCHE_ERROR_SYSTEM, "the network helper cloche-relay did not come up");
        return 0;
}
