#include "lookout/lookout.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/channel.h"
#include "base/clock.h"
#include "base/errand.h"
#include "lookout/scope.h"
#include "lookout/sentry.h"

enum {
        /* In milliseconds. The shortest launches are over by then, and so have no watch to take down. */
        DELAY = 20,
        /* For what the kernel will not watch, and for files that a stage's overlay does not show yet. */
        INTERVAL = 100,
        /* A pause lasts at least this many times as long as the look before it. */
        RESTS = 20,
};

struct lookout {
        struct errands errands;
        struct errand errand;
        const struct plan *plan;
        struct latecomers *latecomers;
        struct vacancies vacancies;
        bool in_place;
        struct timespec start;
        int sandbox; /* the channel of broker/lookout.h */
        int end;
        int lifeline; /* not its own */
        cloche_error failure;
        atomic_bool has_failed; /* the thread sets it after `failure` */
};

/* Whether there is work beyond the places of scope.h. */
static bool guards_writable_places(const struct plan *plan, bool in_place)
{
        /* The host can mount Cloche's own folders there. */
        if (in_place && grants_a_folder(plan))
                return true;
        list_each (cover, &plan->access.covers)
                if (may_get_twins(plan, cover))
                        return true;
        list_each (file, &plan->watchlist.own_files)
                if (writable_grant_of(plan, file->path))
                        return true;
        return !in_place && plan->watchlist.writable_repositories.count;
}

int lookout_new(const struct plan *plan, bool in_place, struct broker_order *order, struct lookout **made,
                cloche_error *error)
{
        scoped(arena_release) struct arena scratch = { 0 };

        if (!guards_writable_places(plan, in_place) && scope_is_empty(plan, &scratch))
                return arena_check(&scratch, 0, error);

        struct lookout *lookout = *made = malloc(sizeof *lookout);
        if (!lookout)
                return fail_memory(error);
        *lookout = (struct lookout){
                .errands = NO_ERRANDS, .plan = plan, .in_place = in_place, .sandbox = -1, .end = -1
        };
        clock_gettime(CLOCK_REALTIME_COARSE, &lookout->start);
        TRY(channel_open(&lookout->sandbox, &order->lookout, error));
        order->has_lookout = true;
        return 0;
}

/* Returns whether the sandbox still runs. Only the poll that wakes for a change of mounts learns of it. */
static bool wait_for(const struct lookout *lookout, struct sentry *sentry, uint64_t deadline)
{
        struct pollfd ready[] = { { lookout->end, POLLIN, 0 },
                                  { sentry->changes.events, POLLIN, 0 },
                                  { sentry->twins.mount_table, POLLPRI, 0 } };

        poll(ready, COUNT(ready), milliseconds_until(deadline));
        sentry->twins.mounts_may_differ |= ready[2].revents != 0;
        return !ready[0].revents;
}

static int keep_watch(const struct lookout *lookout, struct sentry *sentry, cloche_error *error)
{
        if (!wait_for(lookout, sentry, deadline_after(DELAY)))
                return 0;
        sentry_begin(sentry);
        for (uint64_t due = 0;;) {
                const uint64_t start = clock_now();
                const bool polls = sentry_look(sentry, start >= due);

                if (start >= due)
                        due = MAX(deadline_after(INTERVAL), start + RESTS * (clock_now() - start));
                TRY(sentry_end_round(sentry, error));
                if (!wait_for(lookout, sentry, MIN(polls ? due : NEVER, sentry->twins.links_due)))
                        return 0;
        }
}

/* A closed channel is no failure if the sandbox was ending anyway, and otherwise the supervisor says why. */
static int watch_until_end(void *context, cloche_error *error)
{
        struct lookout *lookout = context;
        struct sentry sentry;

        sentry_open(&sentry, (struct sentry_setup){ .plan = lookout->plan,
                                                    .latecomers = lookout->latecomers,
                                                    .vacancies = &lookout->vacancies,
                                                    .in_place = lookout->in_place,
                                                    .start = lookout->start,
                                                    .channel = lookout->sandbox,
                                                    .end = lookout->end });

        const int result = keep_watch(lookout, &sentry, error);
        const bool has_ended = result == 0 || error->number == EPIPE || error->number == ECONNRESET;
        sentry_release(&sentry);
        if (has_ended)
                return 0;
        error_classify(error, CLOCHE_ERROR_SYSTEM);
        error_prefix(error, "the sandbox was ended");
        lookout->failure = *error;
        lookout->has_failed = true;
        shutdown(lookout->lifeline, SHUT_WR);
        return -1;
}

int lookout_start(struct lookout *lookout, struct latecomers *latecomers, int channel, cloche_error *error)
{
        if (!lookout || lookout->end >= 0)
                return 0;
        lookout->latecomers = latecomers;
        lookout->lifeline = channel;
        lookout->errand = (struct errand){ .run = watch_until_end, .context = lookout };
        if ((lookout->end = eventfd(0, EFD_CLOEXEC)) < 0)
                return fail_errno(error, "cannot watch the masks");
        return errands_send(&lookout->errands, &lookout->errand, error);
}

int lookout_check(const struct lookout *lookout, cloche_error *error)
{
        return lookout && lookout->has_failed ? fail_with(error, &lookout->failure) : 0;
}

int lookout_stop(struct lookout *lookout, cloche_error *error)
{
        if (!lookout || !lookout->errand.underway)
                return 0;
        eventfd_write(lookout->end, 1);
        /* The thread may be waiting to send a cover. */
        shutdown(lookout->sandbox, SHUT_WR);
        errands_join(&lookout->errands);
        close_fd(&lookout->sandbox);

        const int result = errand_finish(errands_take(&lookout->errands), error);
        TRY(vacancies_conclude(&lookout->vacancies, lookout->plan, error));
        return result;
}

void lookout_free(struct lookout *lookout)
{
        if (!lookout)
                return;
        lookout_stop(lookout, NULL);
        close_fd(&lookout->sandbox);
        close_fd(&lookout->end);
        vacancies_release(&lookout->vacancies);
        free(lookout);
}
