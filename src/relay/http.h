/* Reading HTTP/1 messages, which llhttp parses. Whatever is passed on is written anew from what was parsed,
 * so no server can read a message differently. */
#pragma once

#include <llhttp.h>

#include "relay/stream.h"

enum {
        LARGEST_HEAD = 32 * 1024,
        MOST_CONNECTION_OPTIONS = 32,
};

struct http_message {
        llhttp_t parser;
        bool answers_head; /* set by the owner: it has no body, whatever its fields say */

        struct buffer start;  /* a request's target, or an answer's reason */
        struct buffer fields; /* a name and a value each, both with a NUL */
        struct buffer body;   /* what has come of it; the owner drops what it has used */
        bool has_head, complete, too_large;

        /* From the head. */
        bool has_body, chunked, has_length, keeps_alive, is_old; /* old: HTTP/1.0 */
        uint64_t length;
        struct bytes options[MOST_CONNECTION_OPTIONS]; /* the words of Connection */
        size_t option_count;
};

struct field {
        const char *name, *value;
};

void http_begin(struct http_message *message, llhttp_type_t type);
void http_release(struct http_message *message);

/* Reads once, and puts back what follows the message. Gives whether anything came, or -1 if the message is
 * malformed or too large. A message that is cut off stays incomplete. */
int http_read(struct http_message *message, struct stream *stream);

/* Start with an empty field. */
bool http_next_field(const struct http_message *message, struct field *field);

/* The value of the first field of that name, or NULL. `count` may be NULL. */
const char *http_find_field(const struct http_message *message, const char *name, size_t *count);

/* Whether it has no Transfer-Encoding but "chunked". Any other would hide the body from redaction. */
bool has_plain_framing(const struct http_message *message);

bool expects_body(llhttp_method_t method);

/* A piece of a body. The last piece of a chunked one is an empty one. */
void http_write_piece(struct buffer *output, struct bytes piece, bool chunked);

/* An answer of Cloche's own, after which the connection closes if `closes`. */
void http_write_own_answer(struct buffer *output, unsigned status, const char *text, bool head_only,
                           bool closes);

#define HTTP_TUNNEL_OPEN "HTTP/1.1 200 Connection established\r\n\r\n"
