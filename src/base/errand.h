/* Work that a loop hands to helper threads, so that nothing blocks the loop itself. All calls but
 * errands_wake belong to the loop's thread. */
#pragma once

#include <pthread.h>

#include "base/error.h"

struct errand {
        int (*run)(void *context, cloche_error *error); /* on a helper */
        int (*finish)(void *context,
                      cloche_error *error); /* in the loop, after a run that succeeded; may be NULL */
        void *context;

        bool underway; /* from errands_send to errands_take */
        int result;
        cloche_error failure;
        struct errand *next;
};

struct errand_queue {
        struct errand *first, *last;
        size_t count;
};

struct errands {
        int fd;          /* readable when one may have come back */
        size_t underway; /* how many */

        pthread_mutex_t lock; /* guards the rest */
        pthread_cond_t sent;
        struct errand_queue waiting, back;
        struct helper_thread *threads;
        size_t idle;
        bool closing;
};

#define NO_ERRANDS \
        ((struct errands){ .fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER, .sent = PTHREAD_COND_INITIALIZER })

/* The descriptor starts out readable. */
int errands_open(struct errands *errands, cloche_error *error);

/* Waits for those that were sent, without finishing them, and ends the threads. The descriptor stays the
 * caller's to close. */
void errands_join(struct errands *errands);

/* Each gets a thread to itself, so that a long one delays no other. Threads are reused, and take no signals.
 */
int errands_send(struct errands *errands, struct errand *errand, cloche_error *error);

/* One that has come back, or NULL. Take them all: the descriptor stops being readable with the last. */
struct errand *errands_take(struct errands *errands);

/* Passes on the failure of its run, or else calls its `finish`. */
int errand_finish(struct errand *errand, cloche_error *error);

/* Makes the descriptor readable. Safe from any thread or signal handler. */
void errands_wake(const struct errands *errands);
