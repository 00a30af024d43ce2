/* The descriptors that sockets for datagrams and substitutes get.
 *
 * The broker must get each write to such a socket, and each fstat of a substitute. A filter sees only the
 * number. So they take the last 16 numbers of each 256. Few programs reach those, the first fit under a low
 * limit on descriptors, and 64 are fit for select. No guard rests on this: at any other number the socket
 * cannot send by itself. */
#pragma once

#include "broker/call.h"

enum {
        RESERVED_BITS = 0xf0,
};

#define IS_RESERVED(position) HAS_BITS(position, RESERVED_BITS)

/* Answers the call with a copy of `fd` at such a number. If the caller's limit leaves none,
 * it gets the lowest free one. Returns the number, or -1 with errno set. */
int answer_at_reserved_number(const struct call *call, int fd, bool close_on_exec);
