#include "network/agent.h"

#include <arpa/inet.h>

enum {
        LIST_KEYS = 11,
        SIGN = 13,
        /* As OpenSSH's agent has it. */
        LARGEST_REQUEST = 256 * 1024,
};

/* Other requests would let a worker remove keys, lock the agent, or have it load a library on the host. */
static bool is_allowed(const char *request, size_t size)
{
        /* The extension with which ssh names its server, for keys that may be used for some servers only. */
        static const char binding[] = "\033\0\0\0\030session-bind@openssh.com";

        return request[0] == LIST_KEYS || request[0] == SIGN ||
               (size >= sizeof binding - 1 && memcmp(request, binding, sizeof binding - 1) == 0);
}

int agent_filter(struct buffer *input, struct buffer *output)
{
        static const char unknown[] = { 0, 0, 0, 1, 0 };
        size_t at = 0;
        int refused = 0;

        for (uint32_t size; input->size - at >= sizeof size; at += sizeof size + size) {
                memcpy(&size, input->data + at, sizeof size);
                size = ntohl(size);
                if (!size || size > LARGEST_REQUEST)
                        return -1;
                if (input->size - at - sizeof size < size)
                        break;
                if (is_allowed(input->data + at + sizeof size, size)) {
                        buffer_append(output, input->data + at, sizeof size + size);
                } else {
                        buffer_append(output, unknown, sizeof unknown);
                        refused++;
                }
        }
        buffer_drop(input, at);
        return input->exhausted ? -1 : refused;
}
