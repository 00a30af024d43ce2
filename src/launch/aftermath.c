#include "launch/aftermath.h"

int aftermath_begin(struct aftermath *aftermath, struct events events,
                    int (*step)(void *sandbox, cloche_error *error), struct sandbox *sandbox,
                    cloche_error *error)
{
        struct errands *errands = &aftermath->errands;

        aftermath->errand = (struct errand){ .run = step, .context = sandbox };
        const bool is_sent = (errands->fd >= 0 || errands_open(errands, NULL) == 0) &&
                             events_watch(events, errands->fd, EPOLLIN, 0) == 0 &&
                             errands_send(errands, &aftermath->errand, NULL) == 0;
        return is_sent ? 0 : step(sandbox, error);
}

int aftermath_hear(struct aftermath *aftermath, cloche_error *error)
{
        struct errand *errand = errands_take(&aftermath->errands);

        return errand ? errand_finish(errand, error) : 0;
}

void aftermath_release(struct aftermath *aftermath)
{
        errands_join(&aftermath->errands);
        close_fd(&aftermath->errands.fd);
}
