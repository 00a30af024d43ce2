/* A network namespace with its loopback up. Making one takes as long as all the mounts together, so a second
 * process does that meanwhile. */
#pragma once

#include <stdalign.h>
#include <sys/types.h>

#include "base/error.h"

struct loopback {
        pid_t builder;
        int namespace;
        alignas(16) char stack[32 * 1024];
};

void loopback_begin(struct loopback *loopback);

/* Waits for the namespace and moves this process into it. */
int loopback_enter(struct loopback *loopback, cloche_error *error);
