/* A command that another process runs: the keeper of a named sandbox.
 *
 * The caller keeps the input and the terminal, since job control needs its own session. The keeper plans the
 * command and writes its redacted output straight to the caller's descriptors, so no value comes here. The
 * channel between them carries a command's usual messages, and these. */
#pragma once

#include "launch/worker.h"

enum {
        /* To the keeper. */
        MESSAGE_OPEN_TERMINAL = FIRST_KEEPER_MESSAGE, /* is answered in kind, with a master */
        MESSAGE_EXEC,                                 /* a struct remote_request */
        MESSAGE_DETACH,                               /* the same; is answered by MESSAGE_STARTED */
        MESSAGE_INPUT_ENDED,
        MESSAGE_HURRY,

        /* From it. */
        MESSAGE_HASHED, /* a command with a record starts when this comes back */
        MESSAGE_NOTICE, /* a line, with its NUL */
        MESSAGE_REPORT, /* a struct remote_report; the last message */

        FIRST_NAMED_MESSAGE,
};

struct remote_request {
        cloche_spec command; /* only what a command may have, with its imports read */
        const char *terminal_type;
        int input; /* the worker's end of its pipe or terminal; -1 for none */
        int destinations[2];
        bool is_piped;      /* a destination is a pipe to the caller, who captures it or has a sink */
        bool hears_notices; /* as messages, and not on standard error */
        bool is_interactive;
        struct terminal terminal;
};

struct remote_report {
        cloche_error failure;
        int status;
        cloche_counts counts[2];
        const char *record; /* or NULL */
};

struct remote {
        struct link link;
        int pipes[2]; /* for the keeper to write output into, or -1 */
        bool is_interactive, has_report;
        struct remote_report report;
        struct arena arena; /* of the report */
};

void describe_remote_request(struct wire *wire, void *remote_request);
void describe_remote_report(struct wire *wire, void *remote_report);
void remote_request_close(struct remote_request *request);

/* Waits for a message of this type. The keeper's refusal is the error. */
int remote_await(int channel, unsigned type, struct message *message, cloche_error *error);

/* As cloche_spawn, through a channel to a keeper, which becomes the worker's. */
int remote_exec(int *channel, const cloche_spec *command, cloche_worker **started, cloche_error *error);

/* Returns once the program runs. */
int remote_detach(int channel, const cloche_spec *command, cloche_error *error);

/* For worker.c. */
void remote_follow_input(cloche_worker *worker);
void remote_amend_result(cloche_worker *worker);
void remote_free(struct remote *remote);
