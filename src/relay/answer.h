/* An upstream's answer on its way to the worker. */
#pragma once

#include "redact/redact.h"
#include "relay/http.h"

struct answer {
        /* Set by the owner, after answer_begin. */
        const struct matcher *matcher; /* NULL passes the body as it is */
        bool for_old_client;
        bool closes; /* the worker's connection, afterwards */

        struct http_message message;
        struct decoder *decoder;
        cloche_redactor *redactor;
        size_t decoded; /* of the message's body */
        bool decoder_is_full;
        struct buffer shown; /* decoded and redacted */
        uint64_t last_heard;
        bool chunked;

        bool begun; /* something of it has come */
        bool head_sent, done;
};

void answer_begin(struct answer *answer, bool to_head);
void answer_release(struct answer *answer);

/* Appends to the worker's output. Gives whether it has moved anything, or -1 with the fault. */
int answer_advance(struct answer *answer, struct stream *upstream, struct stream *worker,
                   cloche_error *error);
