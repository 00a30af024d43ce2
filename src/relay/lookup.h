/* Finding a host's addresses without holding up the loop. */
#pragma once

#include "network/host.h"
#include "relay/stream.h"

#define LOOKUP_RETRY (5 * MILLISECOND) /* when all threads are in use */

struct lookup {
        struct stream *reply;
        struct found {
                struct in6_addr addresses[8]; /* the families take turns */
                size_t count;
        } found;
};

/* For look-ups that may get no answer, and must leave room for those that a connection needs. */
bool lookup_has_threads_to_spare(void);

/* Gives 1 when `found` is filled, and 0 while `actor` has to wait. To give up, close `reply`. */
int lookup_advance(struct lookup *lookup, const char *host, struct actor *actor, cloche_error *error);
