/* Which fields pass in each direction, and where a secret is put. */
#pragma once

#include "relay/http.h"
#include "relay/policy.h"

/* The whole head, for the upstream. */
void write_request_head(struct buffer *head, const struct http_message *request,
                        const struct verdict *verdict, const struct settings *settings);

/* The status and the fields, redacted. The framing and the empty line are left to the caller. */
int write_answer_head(struct buffer *head, const struct http_message *answer, const struct matcher *matcher,
                      cloche_error *error);
