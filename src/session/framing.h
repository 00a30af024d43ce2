/* The protocol's lines: what a request and an answer must look like. */
#pragma once

#include "base/file.h"
#include "session/filter.h"

/* Refuses what a caller may not send. */
int request_check(struct bytes request, cloche_error *error);

/* Appends a checked request as a line, with its id. */
int request_frame(struct bytes request, const char *id, struct buffer *line, cloche_error *error);

/* Checks a line and appends it, redacted unless `raw`. */
int answer_accept(const struct filter *filter, bool raw, struct bytes line, const char *id, bool *ok,
                  struct buffer *answer, cloche_error *error);

/* Fails for a breach of the protocol. With secrets to hide, every breach has one and the same message. */
int fail_framing(const struct filter *filter, const char *breach, cloche_error *error);
