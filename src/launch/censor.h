/* A censor stands between a stream and its sink. It holds the redactor, and the log limit that output and
 * notices share. */
#pragma once

#include "launch/sink.h"
#include "redact/redact.h"

/* Once started, it must not move. */
struct censor {
        struct sink *sink;
        cloche_redactor *redactor; /* NULL in a censor that only carries notices */
        /* A redactor stops scanning at its limit. If the limit may be lifted later, this second one keeps up
         * with the stream in order to take over. */
        cloche_redactor *successor;
        uint64_t room; /* what the limit leaves, for output and notices together */
        uint64_t lost; /* of the redactor's output, since notices took its room */
};

/* It carries notices from now on, and output once it is started. */
void censor_init(struct censor *censor, struct sink *sink, uint64_t limit);
int censor_start(struct censor *censor, const struct matcher *matcher, bool may_be_lifted,
                 cloche_error *error);

int censor_write(struct censor *censor, struct bytes data, cloche_error *error);

/* A notice is left out if the limit has no room for all of it. The next output reports any failure. */
void censor_write_notice(struct censor *censor, struct bytes text);

void censor_lift_limit(struct censor *censor);
cloche_counts censor_counts(const struct censor *censor);
void censor_release(struct censor *censor);
