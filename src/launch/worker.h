/* A worker's handle, as the files of this folder share it. */
#pragma once

#include "backend/order.h"
#include "launch/launch.h"
#include "launch/streams.h"
#include "plan/hints.h"
#include "supervisor/channel.h"

enum event {
        EVENT_CHANNEL,
        EVENT_PROCESS,
        EVENT_NETWORK,
        EVENT_STREAMS, /* the first of theirs */
        EVENT_COUNT = EVENT_STREAMS + STREAMS_EVENT_COUNT,
};

struct cloche_worker {
        struct plan plan;
        struct hints hints;
        const char *private_directory; /* as the worker sees it */
        const char *private_on_disk;   /* on the host, or NULL */
        mode_t umask;

        const struct matcher *matcher;
        struct matcher *own_matcher;

        struct events events; /* an epoll of all that follows */
        int channel, process, end_notice;
        struct streams streams;
        struct network_helper *network;

        bool stopped, channel_closed, process_ended, has_outcome, network_ended, draining, ended;
        struct outcome outcome;
        cloche_error failure; /* the first, if it has a status */
        cloche_result result;

        struct {
                json_t *document; /* from the start on, if a record was asked for */
                struct buffer text;
                const char *path, *folder; /* where it is to be written; the folder is canonical */
        } record;
};

/* worker.c */
cloche_worker *worker_new(struct stream_wishes wishes);

/* Ends a worker that could not be started, so that it has a result. */
int worker_abort_start(cloche_worker *worker, const cloche_error *cause, cloche_error *error);

/* binding.c: where a plan meets its secrets. */
int check_secrets(struct plan *plan, const cloche_secrets *secrets, bool shared, cloche_error *error);

void redact_error(const struct matcher *matcher, cloche_error *error);

int build_matcher(cloche_worker *worker, const cloche_secrets *secrets, const struct launch_options *options,
                  cloche_error *error);

/* The order holds the values; it lives in `arena`. */
int write_order(const cloche_worker *worker, const cloche_secrets *secrets, bool protocol,
                struct arena *arena, struct order *order, cloche_error *error);

/* record.c */
int record_check_path(const char *path, cloche_error *error);
int record_begin(cloche_worker *worker, struct digest_cache *digests, cloche_error *error);
int record_end(cloche_worker *worker, cloche_error *error);
