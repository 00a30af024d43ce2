#include "batch/slurm/slurm.h"

#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/timerfd.h>

#include "base/path.h"
#include "batch/slurm/answers.h"
#include "batch/slurm/arrays.h"
#include "batch/slurm/losses.h"

/* A shared file system tells of no change, so the exchange folder is polled. */
#define SHORTEST_PAUSE (10 * MILLISECOND)
#define LONGEST_PAUSE (500 * MILLISECOND)

enum {
        LARGEST_ARRAY = 1000,
};

/* An overlay keeps its changes only on a local disk, where the submitter could not review them. */
static int refuse_stages(const cloche_batch *batch, cloche_error *error)
{
        for (size_t i = 0; i < batch->progress.total; i++)
                if (batch->tickets[i].stage)
                        return fail_as(
                                error, CLOCHE_ERROR_UNSUPPORTED,
                                "a job on Slurm cannot have a stage, which would stay on the disk of its "
                                "node; use --engine local");
        return 0;
}

static int slurm_prepare(cloche_batch *batch, cloche_error *error)
{
        struct slurm *slurm = arena_allocate(&batch->arena, sizeof *slurm);
        struct epoll_event due = { .events = EPOLLIN };

        if (!slurm)
                return fail_memory(error);
        *slurm = (struct slurm){ .exchange.fd = -1,
                                 .timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
                                 .began = clock_now(),
                                 .last_answer = clock_now(),
                                 .last_room = clock_now() };
        batch->runner_state = slurm;
        if (slurm->timer < 0 || epoll_ctl(batch->events, EPOLL_CTL_ADD, slurm->timer, &due) < 0)
                return fail_errno(error, "cannot watch the jobs");
        TRY(refuse_stages(batch, error));
        TRY(slurm_find_program(batch, &slurm->program, error));
        TRY(cluster_array_limit(&slurm->array_limit, error));
        slurm->array_size = slurm->array_limit = MIN(slurm->array_limit, LARGEST_ARRAY);
        return 0;
}

static int look_around(cloche_batch *batch, cloche_error *error)
{
        struct slurm *slurm = batch->runner_state;
        int keys, results;

        TRY(keys = answers_collect_keys(batch, error));
        TRY(results = chunks_collect_results(batch, error));
        slurm->pause = keys || results ? SHORTEST_PAUSE : MIN(slurm->pause + SHORTEST_PAUSE, LONGEST_PAUSE);
        return losses_watch(batch, error);
}

static int cancel_arrays(void *context, cloche_error *error)
{
        const struct slurm *slurm = context;

        return cluster_cancel(path_name(slurm->exchange.path), -1, error);
}

/* Once, and not before an array that is on its way has arrived. */
static int send_cancellation(cloche_batch *batch, cloche_error *error)
{
        struct slurm *slurm = batch->runner_state;

        if (slurm->cancellation.run || slurm->submitting || slurm->over == slurm->submitted)
                return 0;
        slurm->pause = LONGEST_PAUSE / 2;
        slurm->cancellation = (struct errand){ .run = cancel_arrays, .context = slurm };
        return errands_send(&batch->errands, &slurm->cancellation, error);
}

static int slurm_advance(cloche_batch *batch, cloche_error *error)
{
        struct slurm *slurm = batch->runner_state;
        uint64_t expirations;
        const bool is_due = read(slurm->timer, &expirations, sizeof expirations) > 0 || !slurm->exchange.path;

        if (!slurm->exchange.path)
                TRY(slurm_begin(batch, error));
        if (is_due) {
                TRY(look_around(batch, error));

                struct itimerspec next = { .it_value.tv_nsec = (long)slurm->pause };
                if (timerfd_settime(slurm->timer, 0, &next, NULL) < 0)
                        return fail_errno(error, "cannot watch the jobs");
        }
        TRY(answers_advance(batch, error));
        TRY(batch->cancelled ? send_cancellation(batch, error) : slurm_submit(batch, error));
        if (slurm->over < slurm->submitted || slurm->submitting)
                return 0;
        /* Only now, so that what was running has finished. */
        if (slurm->submission.acceptance == ARRAY_FAILED)
                return fail_with(error, &slurm->submission.failure);
        return batch->cancelled || slurm->submitted == slurm->chunks.count;
}

static void slurm_release(cloche_batch *batch)
{
        struct slurm *slurm = batch->runner_state;

        close_fd(&slurm->timer);
        /* Slurm may have taken an array although sbatch has failed. */
        if (slurm->over < slurm->submitted || slurm->submitting ||
            slurm->submission.acceptance == ARRAY_FAILED)
                cancel_arrays(slurm, NULL);
        /* While chunks may still hand in results, the folder stays for the next run to recover them. */
        if (slurm->over == slurm->submitted && slurm->exchange.fd >= 0)
                exchange_remove(&slurm->exchange);
        close_fd(&slurm->exchange.fd);
        for (size_t i = 0; i < COUNT(slurm->packers); i++)
                packer_release(&slurm->packers[i]);
        arena_release(&slurm->query.arena);
}

const struct runner slurm_runner = {
        .name = "slurm",
        .prepare = slurm_prepare,
        .advance = slurm_advance,
        .release = slurm_release,
};
