/* The library's own access to redaction; cloche.h has the calls on a stream. */
#pragma once

#include "base/buffer.h"

#define REDACTED "[REDACTED]"

/* Some secrets, with their parts and encoded forms, ready to be searched for. It keeps its own copies, and
 * any number of redactors and threads may share it. Every function takes NULL as "no secrets". */
struct matcher;

/* Gives NULL for no values. */
int matcher_create(const struct bytes *values, size_t count, struct matcher **matcher, cloche_error *error);
void matcher_free(struct matcher *matcher);

DEFINE_SCOPED(struct matcher *, matcher_free)
DEFINE_SCOPED(cloche_redactor *, cloche_redactor_free)

/* Whether `text` holds anything that redaction would hide. */
int matcher_finds(const struct matcher *matcher, struct bytes text, bool *found, cloche_error *error);

/* Appends `text`, redacted as one whole stream. */
int redact_text(const struct matcher *matcher, struct bytes text, struct buffer *output, cloche_error *error);

/* As cloche_redactor_new; `matcher` must outlive the redactor. */
int redactor_create(const struct matcher *matcher, uint64_t limit, cloche_sink sink, void *context,
                    cloche_redactor **redactor, cloche_error *error);

/* On a terminal, whether what is held back is short enough to be shown after a pause, so that typing echoes;
 * and the call that shows it. The rest of the pattern still matches. */
bool redactor_holds_echo(const cloche_redactor *redactor);
int redactor_release_echo(cloche_redactor *redactor, cloche_error *error);
