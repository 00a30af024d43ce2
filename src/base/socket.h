/* Descriptors across a Unix socket, with one byte of data. Both return 0, or -1 with errno set. */
#pragma once

#include "base/wire.h"

int send_descriptors(int socket, const int *fds, size_t count);

/* Exactly `count`, close-on-exec; else none. The end of the stream is EPIPE. */
int receive_descriptors(int socket, int *fds, size_t count);
