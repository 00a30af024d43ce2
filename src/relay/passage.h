/* Asking the caller's proxy for a tunnel. */
#pragma once

#include "network/parent.h"
#include "relay/http.h"

struct passage {
        unsigned stage;
        struct buffer reply;        /* of a SOCKS proxy */
        struct http_message answer; /* of an HTTP proxy */
};

/* Gives 1 when `stream` leads to `target`, and 0 while it has to wait. */
int passage_advance(struct passage *passage, const struct parent *parent, const struct endpoint *target,
                    struct stream *stream, cloche_error *error);
void passage_release(struct passage *passage);

/* The field with the parent's login, if it has one. */
void write_parent_login(struct buffer *head, const struct parent *parent);
