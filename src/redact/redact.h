/* The library's own access to redaction; cloche.h has the calls on a stream. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/handles.h"
#include "secret/secrets.h"

#define REDACTED "[REDACTED]"

/* Some secrets, with their parts and encoded forms, ready to be searched for. It keeps its own copies, and
 * any number of redactors and threads may share it. Every function takes NULL as "no secrets". */
struct matcher;

/* Values that nobody declared secret but that look so, each with the name of its variable. */
typedef LIST(struct secret) guess_list;

struct matcher_sources {
        const cloche_secrets *bound;
        size_t shortest_bound;      /* the bound secrets with fewer bytes are left out */
        const struct bytes *values; /* more declared secrets */
        size_t value_count;
        guess_list guessed;
        bool in_host_names; /* also in lower case, as the proxy reports a name that a worker asked for */
};

/* Gives NULL if there is nothing to hide. */
int matcher_of(struct matcher_sources sources, struct matcher **matcher, cloche_error *error);
void matcher_free(struct matcher *matcher);

static inline int matcher_create(const struct bytes *values, size_t count, struct matcher **matcher,
                                 cloche_error *error)
{
        return matcher_of((struct matcher_sources){ .values = values, .value_count = count }, matcher, error);
}

DEFINE_SCOPED(struct matcher *, matcher_free)
/* Whether `text` holds anything that redaction would hide. */
int matcher_finds(const struct matcher *matcher, struct bytes text, bool *found, cloche_error *error);

/* Whether `value` is a guessed word that only its `name` gives away, for a caller that has the two apart. */
int matcher_finds_named(const struct matcher *matcher, const char *name, struct bytes value, bool *found,
                        cloche_error *error);

/* Appends `text`, redacted as one whole stream. */
int redact_text(const struct matcher *matcher, struct bytes text, struct buffer *output, cloche_error *error);

/* As cloche_redactor_new; `matcher` must outlive the redactor. */
int redactor_create(const struct matcher *matcher, uint64_t limit, cloche_sink sink, void *context,
                    cloche_redactor **redactor, cloche_error *error);

/* How long a stream must be silent before redactor_pause is due. It leaves room for the timer's delay, so
 * that nothing waits longer than 50 ms. */
#define REDACTOR_PAUSE (40 * MILLISECOND)

/* Whether something is held that a pause releases; and the call that releases it, after which the rest of the
 * form still matches. A pause releases complete lines that wait for a derived form. If the stream is
 * `interactive`, since someone may wait for it before they write more, it also releases a short prefix. */
bool redactor_awaits_pause(const cloche_redactor *redactor, bool interactive);
int redactor_pause(cloche_redactor *redactor, bool interactive, cloche_error *error);
