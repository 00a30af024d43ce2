/* What a relay is told: where it leads, which header it adds, and which requests may pass. */
#pragma once

#include "base/json.h"
#include "network/host.h"

#define SECRET_MARK "{secret}"
#define EVERY_ROUTE "* /*"

struct relay {
        const char *secret;
        const char *url_variable; /* or NULL */
        /* It has one of these two: the header that it adds, or the text that it replaces in the worker's. */
        const char *header; /* "Name: ... {secret} ..." */
        const char *placeholder;
        const char *origin; /* of the upstream: scheme, host and port */
        const char *base;   /* its path: empty, or "/..." without a final slash */
        struct endpoint endpoint;
        bool secure;
        string_list routes; /* "METHOD /path", below the base; the method may be a star */
};

/* `text` is a preset's name or a JSON object. */
int relay_parse(struct arena *arena, const char *text, struct relay *relay, cloche_error *error);

/* NAME@HOST[:PORT] is a relay with every route. */
int relay_parse_injection(struct arena *arena, const char *text, struct relay *relay, cloche_error *error);

/* Such a relay need not judge a path, and so sends it on as it is. */
bool relay_has_every_route(const struct relay *relay);

/* NULL when memory runs out. */
json_t *relay_describe(const struct relay *relay);

/* The route that allows a normalised path, or NULL. */
const char *relay_find_route(const struct relay *relay, const char *method, const char *path);

/* Rewrites `path` in place to the one spelling that is judged and sent on. Fails if it is malformed, or if
 * an upstream that decodes more than it should could read a step upwards into it. */
bool path_normalise(char *path);

/* Takes apart an http:// or https:// URL. `rest` is what follows its host and port. */
bool url_parse(const char *url, bool *secure, struct endpoint *endpoint, const char **rest);

/* The byte that two hex digits stand for, or -1. */
int hex_byte(const char *text);

/* The number of leading characters that may stand in a method or a header's name. */
size_t token_span(const char *text);

/* Whether it is free of line breaks and other control characters. */
bool fits_header(const char *text);

/* Puts `secret` where a header's value first has `placeholder`, also inside Basic credentials. */
void replace_placeholder(struct buffer *value, const char *placeholder, const char *secret);

/* "Basic " and the encoded "USER:PASSWORD". */
void append_basic(struct buffer *value, const struct buffer *credentials);

/* A route must name TRACE, whose answer is the request itself with its secret (RFC 9110, 9.3.8). */
bool star_covers_method(const char *method);
