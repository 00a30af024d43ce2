/* A command's handle, as the files of this folder share it. */
#pragma once

#include "launch/aftermath.h"
#include "launch/sandbox.h"
#include "launch/streams.h"
#include "plan/hints.h"

struct cloche_worker {
        struct sandbox *sandbox;
        /* NULL if the sandbox is the worker's own: it then ends with it, and they share a plan and a link. */
        struct tenant *tenant;
        /* Set if a keeper runs the command: the worker then has no sandbox and no plan. */
        struct remote *remote;
        const struct plan *plan;
        struct link *link;
        const struct matcher *matcher;

        struct events events; /* an epoll of all that follows, and of a sandbox that it owns */
        int end_notice;
        struct streams streams;
        struct aftermath aftermath;

        bool draining, has_begun_commit, ended;
        bool is_over_output_limit; /* and the supervisor was told so */
        cloche_error failure;      /* the first, if it has a status */
        cloche_result result;

        struct {
                json_t *document; /* from the start on, if a record was asked for */
                struct timespec date;
                struct buffer text;
                struct arena arena;
                const char *path, *folder; /* where it is to be written; the folder is canonical */
        } record;
};

/* worker.c */

int worker_create(struct stream_wishes wishes, cloche_worker **created, cloche_error *error);
void worker_own_sandbox(cloche_worker *worker, struct sandbox *sandbox);

/* Begins to watch a command that was sent off. If sending failed, `failure` has the cause, and the worker is
 * ended so that it has a result. */
int worker_begin(cloche_worker *worker, const cloche_error *failure, cloche_error *error);

/* Kills what still runs, and waits until a stage of its own sandbox is closed. */
void worker_end_now(cloche_worker *worker);

/* As cloche_poll, but returns after the first events. */
int worker_step(cloche_worker *worker, int timeout_ms, cloche_error *error);

/* For an ended worker whose wish was that its output `continues`: sends to `sink` what the processes in the
 * background still write. Returns whether there are any; if so, step it until it has ended again. */
bool worker_continue(cloche_worker *worker, cloche_sink sink, void *context);

/* The plan leaves TERM out, so that an identity does not depend on where the launch was typed. */
bool worker_adds_term(const cloche_worker *worker);

/* launch.c */

/* Once the streams are open. The order holds the values; it lives in `arena`. */
void write_command(const cloche_worker *worker, const cloche_secrets *secrets, struct arena *arena,
                   struct command_order *order);

/* record.c */
int record_check_path(const char *path, cloche_error *error);
int record_begin(cloche_worker *worker, const char *path, struct digest_cache *digests, cloche_error *error);
int record_end(cloche_worker *worker, cloche_error *error);
