/* The owner's end of a channel to a supervisor, and what it has heard there. */
#pragma once

#include "launch/events.h"
#include "supervisor/protocol.h"

struct link {
        int channel;
        struct events events; /* that watch it */
        int root;             /* of a lasting sandbox, once that is ready; else -1 */
        int changes;          /* see MESSAGE_CHANGES; else -1 */
        int overlay;          /* see MESSAGE_OVERLAY; else -1 */
        bool has_started, stopped, closed, has_outcome;
        struct outcome outcome;
        cloche_error failure;     /* the first, if it has a status */
        _Atomic bool has_failure; /* set after it, for other threads */

        /* May be NULL. Gets each message of a keeper's own, and NULL at the channel's end. */
        int (*hear_other)(void *context, struct message *message, cloche_error *error);
        void *context;
};

#define NO_LINK ((struct link){ .channel = -1, .events.epoll = -1, .root = -1, .changes = -1, .overlay = -1 })

/* Takes the first number of `events`. */
int link_watch(struct link *link, struct events events, cloche_error *error);

/* Takes in one message, if one is there. Returns whether there may be more. */
bool link_hear(struct link *link);

/* Fails with what the supervisor has reported, heard yet or not. Safe from any thread. */
int link_check(const struct link *link, cloche_error *error);

/* Whether the supervisor has said its last word on the processes, or never will. */
static inline bool link_has_ended(const struct link *link)
{
        return link->has_outcome || link->closed || link->failure.status || link->channel < 0;
}

/* Safe in a signal handler. Returns whether the supervisor was still there. */
bool link_request(const struct link *link, unsigned type, const void *body, size_t size);

/* Has the processes killed, unless they have ended, and waits until they have. */
void link_cut(struct link *link);

void link_release(struct link *link);
