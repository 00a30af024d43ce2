/* One connection of the worker's, with its counterpart outside. What serves it changes as it goes on. */
#pragma once

#include "relay/dial.h"
#include "relay/interruption.h"
#include "relay/obituary.h"
#include "relay/settings.h"

enum step {
        STEP_WAIT,  /* for an event */
        STEP_AGAIN, /* there may be more to do at once */
        STEP_END,
};

struct connection;

struct service {
        enum step (*serve)(struct connection *connection);
        size_t state_size;            /* the state starts out zeroed */
        void (*release)(void *state); /* may be NULL */
};

struct connection {
        struct actor actor;
        const struct settings *settings;
        struct stream *worker, *upstream;
        struct course course;
        struct dial *dial;

        const struct service *service;
        void *state;

        uint64_t awaiting_receipt_since;
        uint64_t confirmed, confirmed_at; /* of the upstream's bytes, once the worker has ended */

        struct obituary obituary; /* of the worker's socket */
        struct interruption interruption;
        uint64_t cut_at; /* when the worker's bytes were cut off in a way that only the obituary can judge */
        const char *cause_of_loss; /* of one that counts unless the worker has read the interruption */
};

/* NULL when memory runs out. It is advanced from the loop's next turn on, and ends then if it has no service.
 */
struct connection *connection_new(const struct settings *settings);

/* Takes `worker`, which may be NULL to pass on a failure. Gives whether it is there. */
bool connection_attach(struct connection *connection, struct stream *worker);

/* Frees the state so far, and gives the new one. If memory runs out that is NULL, and the connection ends. */
void *connection_switch(struct connection *connection, const struct service *service);

/* Dials along the course before there is a request, and gives the result to the spares. Call it again while
 * there is a dial. */
void connection_dial_ahead(struct connection *connection);

/* Whether the peer has yet to confirm something that was written. No event says when it has, so this sets an
 * alarm. */
bool connection_awaits_receipt(struct connection *connection, const struct stream *stream);

/* For an upstream that has failed or ended. Reports what the worker sent in vain, unless the worker itself
 * can still be told. */
void connection_note_loss(struct connection *connection, size_t held, const char *cause);

/* Two last services. Each delivers what the worker has not got yet, and then closes or resets. */
extern const struct service closing, breaking_off;

size_t connection_count(void);

/* From now on no worker reads, and an upstream that stalls is given up. */
void connections_finish(void);
bool connections_are_finishing(void);
