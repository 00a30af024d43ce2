/* A batch's life: its start, its one loop of events, and its end. */
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "batch/local.h"
#include "batch/resume.h"
#include "batch/slurm/recover.h"
#include "batch/slurm/slurm.h"
#include "batch/suite/suite.h"
#include "batch/tickets.h"

cloche_batch *cloche_batch_new(void)
{
        cloche_batch *batch = malloc(sizeof *batch);

        if (batch)
                *batch = (cloche_batch){
                        .common.directory = { .fd = -1, .logs = -1 },
                        .common.kind = &launch_jobs,
                        .runner = &local_runner,
                        .spool = -1,
                        .ledger = { .lock = -1, .results = -1 },
                        .events = -1,
                        .errands = NO_ERRANDS,
                        .stops = { -1, -1 },
                };
        return batch;
}

static void cancel_errands(cloche_batch *batch)
{
        batch->cancel_wanted = batch->cancelled = true;
        if (batch->common.launch.digests)
                digest_cache_cancel(batch->common.launch.digests);
        eventfd_write(batch->stops.cancel, 1);
}

/* `failure` may be NULL. */
static void begin_to_end(cloche_batch *batch, const cloche_error *failure)
{
        if (failure)
                batch->failure = *failure;
        batch->stage = BATCH_ENDING;
        eventfd_write(batch->stops.kill, 1);
        cancel_errands(batch);
}

static void release_runner(cloche_batch *batch)
{
        if (batch->runner_state)
                batch->runner->release(batch);
        batch->runner_state = NULL;
        ledger_close(&batch->ledger, &batch->common.directory);
}

void cloche_batch_free(cloche_batch *batch)
{
        if (!batch)
                return;
        begin_to_end(batch, NULL);
        errands_join(&batch->errands);
        release_runner(batch);
        close_fd(&batch->events);
        close_fd(&batch->errands.fd);
        close_fd(&batch->stops.cancel);
        close_fd(&batch->stops.kill);
        common_release(&batch->common);
        tickets_release(batch);
        suite_release(&batch->suite);
        arena_release(&batch->arena);
        free(batch);
}

void cloche_batch_observe(cloche_batch *batch, cloche_observer observer, void *context)
{
        batch->observer = observer;
        batch->observer_context = context;
}

static int open_events(cloche_batch *batch, cloche_error *error)
{
        struct epoll_event readable = { .events = EPOLLIN };

        TRY(errands_open(&batch->errands, error));
        if ((batch->events = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
            (batch->stops.cancel = eventfd(0, EFD_CLOEXEC)) < 0 ||
            (batch->stops.kill = eventfd(0, EFD_CLOEXEC)) < 0 ||
            epoll_ctl(batch->events, EPOLL_CTL_ADD, batch->errands.fd, &readable) < 0)
                return fail_errno(error, "cannot watch the jobs");
        return 0;
}

static uint64_t default_memory_budget(const cloche_batch *batch)
{
        struct sysinfo machine;

        /* Slurm knows what its nodes have. */
        if (batch->runner == &slurm_runner || sysinfo(&machine) < 0)
                return UINT64_MAX;
        return (uint64_t)machine.totalram * machine.mem_unit;
}

static bool has_earlier_run(const cloche_batch *batch)
{
        struct stat status;

        return fstat(batch->ledger.results, &status) < 0 || status.st_size > 0 ||
               fstatat(batch->common.directory.fd, EXCHANGE_NAME, &status, 0) == 0 || errno != ENOENT;
}

static int take_over_earlier_run(void *context, cloche_error *error)
{
        cloche_batch *batch = context;
        const bool whole = recover_slurm_runs(batch, error) == 0 && resume_batch(batch, error) == 0;

        return whole || batch->cancel_wanted ? 0 : -1;
}

/* A suite's jobs can be validated only once its datasets are there. */
static int unfold_suite(void *context, cloche_error *error)
{
        cloche_batch *batch = context;

        if (suite_unfold(batch, error) < 0 || tickets_issue(batch, error) < 0 ||
            batch->runner->prepare(batch, error) < 0)
                return batch->cancel_wanted ? 0 : -1;
        return has_earlier_run(batch) ? take_over_earlier_run(batch, error) : 0;
}

static int count_skipped(void *context, cloche_error *error)
{
        cloche_batch *batch = context;

        (void)error;
        batch->progress.skipped = batch->resumed;
        batch->progress.failed += batch->rejected;
        batch->progress.rejected += batch->rejected;
        return 0;
}

static int start(cloche_batch *batch, const cloche_secrets *secrets, cloche_error *error)
{
        if (batch->runner != &slurm_runner &&
            (batch->slurm_options.count || batch->slurm_chunk || batch->slurm_program))
                return fail(error, "the options for Slurm need --engine slurm");
        if (!batch->memory_budget)
                batch->memory_budget = default_memory_budget(batch);
        TRY(common_prepare(&batch->common, secrets, error));
        const bool is_suite = batch->suite.document;
        if (!is_suite && (batch->suite.repeats || batch->suite.warmups))
                return fail(error, "--repeat and --warmup are for suites");
        TRY(is_suite ? suite_begin(batch, error) : tickets_issue(batch, error));
        TRY(open_events(batch, error));
        if (!is_suite)
                TRY(batch->runner->prepare(batch, error));
        TRY(ledger_open(&batch->ledger, &batch->common.directory, batch->resume, error));

        batch->resuming = (struct errand){ .run = is_suite ? unfold_suite : take_over_earlier_run,
                                           .finish = count_skipped,
                                           .context = batch };
        return is_suite || has_earlier_run(batch) ? errands_send(&batch->errands, &batch->resuming, error)
                                                  : 0;
}

int cloche_batch_start(cloche_batch *batch, const cloche_secrets *secrets, cloche_error *error)
{
        if (batch->stage != BATCH_NEW)
                return fail(error, "this batch has started already");
        if (!batch->source)
                return fail(error, "no jobs were given; name a file with one launch a line");
        if (!batch->common.directory.path)
                return fail(error, "no output directory was given; name one with --out DIR");
        batch->stage = BATCH_RUNNING;

        cloche_error failure;
        if (start(batch, secrets, &failure) == 0)
                return 0;
        fail_redacted(secrets, &failure);
        batch->failure = failure;
        release_runner(batch);
        batch->stage = BATCH_ENDED;
        return fail_with(error, &batch->failure);
}

/* Returns 1 when there is nothing left to run. */
static int advance(cloche_batch *batch, cloche_error *error)
{
        for (struct errand *errand; (errand = errands_take(&batch->errands));)
                TRY(errand_finish(errand, error));
        if (batch->cancel_wanted && !batch->cancelled)
                cancel_errands(batch);
        if (batch->resuming.underway)
                return 0;
        /* A suite may be cancelled before it has a runner. */
        return batch->runner_state ? batch->runner->advance(batch, error) : 1;
}

static int close_down(void *context, cloche_error *error)
{
        cloche_batch *batch = context;

        (void)error;
        /* A network file system may only now say that it is full. */
        if (!batch->failure.status && fdatasync(batch->ledger.results) < 0)
                error_set(&batch->failure, errno, "cannot write %s/" CLOCHE_RESULTS_NAME,
                          batch->common.directory.path);
        release_runner(batch);
        return 0;
}

/* Waits for the errands that were stopped, and then for a last one. */
static void advance_ending(cloche_batch *batch)
{
        while (errands_take(&batch->errands))
                continue;
        if (batch->errands.underway)
                return;
        if (!batch->closing.run) {
                batch->closing = (struct errand){ .run = close_down, .context = batch };
                if (errands_send(&batch->errands, &batch->closing, NULL) == 0)
                        return;
                close_down(batch, NULL);
        }
        errands_join(&batch->errands);
        batch->progress.running = 0;
        batch->stage = BATCH_ENDED;
        errands_wake(&batch->errands);
}

static void handle_events(cloche_batch *batch, int timeout_ms)
{
        cloche_error failure;
        int state = 0;

        /* The event is not looked at: each part finds out for itself whether it has work. */
        if (timeout_ms)
                epoll_wait(batch->events, &(struct epoll_event){ 0 }, 1, timeout_ms);
        if (batch->stage == BATCH_RUNNING)
                state = advance(batch, &failure);
        if (state < 0)
                fail_redacted(batch->common.secrets, &failure);
        if (state != 0)
                begin_to_end(batch, state < 0 ? &failure : NULL);
        if (batch->stage == BATCH_ENDING)
                advance_ending(batch);
}

int cloche_batch_poll(cloche_batch *batch, int timeout_ms, cloche_error *error)
{
        const uint64_t deadline = deadline_after(timeout_ms);

        if (batch->stage == BATCH_NEW)
                return fail(error, "this batch has not started");
        while (batch->stage != BATCH_ENDED) {
                handle_events(batch, milliseconds_until(deadline));
                if (batch->stage != BATCH_ENDED && milliseconds_until(deadline) == 0)
                        return 0;
        }
        return batch->failure.status ? fail_underway(error, &batch->failure) : 1;
}

void cloche_batch_cancel(const cloche_batch *batch)
{
        ((cloche_batch *)batch)->cancel_wanted = true;
        errands_wake(&batch->errands);
}

int cloche_batch_fd(const cloche_batch *batch)
{
        return batch->events;
}

const cloche_progress *cloche_batch_progress(const cloche_batch *batch)
{
        return &batch->progress;
}
