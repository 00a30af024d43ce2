#include "relay/interruption.h"

#include <sys/ioctl.h>

/* An answer's head, its body and the server's end can come apart. What comes later is something new, such as
 * the next receipt of a server that confirms as it reads. */
#define LONGEST_INTERRUPTION (100 * MILLISECOND)

static bool is_sending(const struct stream *worker, const struct stream *upstream)
{
        int waiting = 0;

        if (upstream && stream_unconfirmed(upstream))
                return true;
        return worker->watch.readable && ioctl(worker->watch.fd, FIONREAD, &waiting) == 0 && waiting;
}

static bool goes_on(const struct interruption *interruption)
{
        return interruption->began && clock_now() - interruption->began < LONGEST_INTERRUPTION;
}

void interruption_follow(struct interruption *interruption, const struct stream *worker,
                         const struct stream *upstream)
{
        const uint64_t said = worker->written + worker->dropped;

        if (said != interruption->said && !goes_on(interruption))
                *interruption = (struct interruption){
                        .offset = interruption->said,
                        .began = is_sending(worker, upstream) ? clock_now() : 0,
                };
        interruption->said = said;
        if (upstream && (upstream->watch.hung_up || upstream->watch.deaf) && goes_on(interruption))
                interruption->was_last_word = true;
}

bool interruption_was_heard(const struct interruption *interruption, uint64_t read)
{
        return interruption->began && read > interruption->offset;
}
