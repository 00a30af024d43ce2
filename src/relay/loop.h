/* The helper's one event loop. An actor is woken by its descriptors or its alarm, and then does what it can.
 */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "base/clock.h"

struct actor {
        void (*advance)(struct actor *actor);
        uint64_t alarm;
        bool is_ready;
        TAILQ_ENTRY(actor) among_all, among_ready;
};

/* The loop only sets these flags, and only on a change. Whoever meets EAGAIN clears the one concerned. */
struct watch {
        int fd;
        struct actor *actor;
        bool readable, writable;
        bool hung_up; /* the peer will send no more than it has */
        bool deaf;    /* the peer will take no more */
};

/* These two give 0, or -1 with errno set. A watch lasts until its descriptor is closed. */
int loop_open(void);
int loop_watch(struct watch *watch);

/* Sleeps until an actor is ready. */
void loop_wait(void);

/* Advances each actor that is ready, once. */
void loop_run(void);

void loop_wake_all(void);

/* It starts out ready. */
void actor_start(struct actor *actor, void (*advance)(struct actor *actor));
void actor_end(struct actor *actor);
void actor_wake(struct actor *actor);

/* Wakes the actor at `time` at the latest. Any wake-up clears the alarm, so an actor that still waits sets it
 * again. */
void actor_wake_at(struct actor *actor, uint64_t time);
