/* What a stream's bytes pass before their sink: the redactor, and the limit that they share with notices. */
#pragma once

#include "launch/sink.h"
#include "redact/redact.h"

/* Once started, it must not move. */
struct censor {
        struct sink *sink;
        cloche_redactor *redactor; /* NULL in a censor that only carries notices */
        /* A redactor stops looking at its limit. If that is to be lifted, this one has kept its place. */
        cloche_redactor *successor;
        uint64_t room; /* what the limit leaves, for output and notices together */
        uint64_t lost; /* of the redactor's output, since notices took its room */
};

/* It carries notices from now on, and output once it is started. */
void censor_init(struct censor *censor, struct sink *sink, uint64_t limit);
int censor_start(struct censor *censor, const struct matcher *matcher, bool may_be_lifted,
                 cloche_error *error);

int censor_write(struct censor *censor, struct bytes data, cloche_error *error);

/* Is left out if the limit has no room for all of it. A failure is left for the next output to meet. */
void censor_write_notice(struct censor *censor, struct bytes text);

void censor_lift_limit(struct censor *censor);
cloche_counts censor_counts(const struct censor *censor);
void censor_release(struct censor *censor);
