#include "launch/censor.h"

#include <sys/param.h>

void censor_init(struct censor *censor, struct sink *sink, uint64_t limit)
{
        *censor = (struct censor){ .sink = sink, .room = limit };
}

static int take_redacted(void *context, const void *data, size_t size)
{
        struct censor *censor = context;
        size_t fitting = MIN(size, censor->room);

        censor->room -= fitting;
        censor->lost += size - fitting;
        return fitting ? sink_write(censor->sink, data, fitting) : 0;
}

static int take_as_successor(void *context, const void *data, size_t size)
{
        const struct censor *censor = context;

        return censor->successor ? 0 : take_redacted(context, data, size);
}

int censor_start(struct censor *censor, const struct matcher *matcher, bool may_be_lifted,
                 cloche_error *error)
{
        TRY(redactor_create(matcher, censor->room, take_redacted, censor, &censor->redactor, error));
        if (!may_be_lifted || censor->room == CLOCHE_NO_LIMIT)
                return 0;
        return redactor_create(matcher, CLOCHE_NO_LIMIT, take_as_successor, censor, &censor->successor,
                               error);
}

int censor_write(struct censor *censor, struct bytes data, cloche_error *error)
{
        TRY(cloche_redactor_write(censor->redactor, data.data, data.size, error));
        return censor->successor ? cloche_redactor_write(censor->successor, data.data, data.size, error) : 0;
}

void censor_write_notice(struct censor *censor, struct bytes text)
{
        if (text.size <= censor->room)
                take_redacted(censor, text.data, text.size);
}

void censor_lift_limit(struct censor *censor)
{
        if (censor->successor) {
                cloche_redactor_free(censor->redactor);
                censor->redactor = take(censor->successor);
        }
        censor->room = CLOCHE_NO_LIMIT;
        censor->lost = 0;
}

cloche_counts censor_counts(const struct censor *censor)
{
        cloche_counts counts =
                censor->redactor ? cloche_redactor_counts(censor->redactor) : (cloche_counts){ 0 };

        counts.retained_bytes -= censor->lost;
        counts.truncated |= censor->lost > 0;
        return counts;
}

void censor_release(struct censor *censor)
{
        cloche_redactor_free(take(censor->redactor));
        cloche_redactor_free(take(censor->successor));
}
