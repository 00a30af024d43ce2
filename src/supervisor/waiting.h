/* What a sleeping process waits for, as far as /proc tells. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"

enum waiting {
        WAITING_UNKNOWN, /* the host does not show it */
        WAITING_IDLY,    /* for clients, or for something that may never happen */
        WAITING_FOR_TIMER,
        WAITING_FOR_ANSWER, /* over a connection that it has made */
};

/* Only a timer that runs out within `horizon` counts. `timer` gets the time until the last such timer. */
enum waiting waiting_of(struct arena *arena, pid_t pid, uint64_t horizon, uint64_t *timer);
