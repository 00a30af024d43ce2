/* A batch's life: its start, its one loop of events, and its results. */
#include "batch/job.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "batch/exchange.h"
#include "launch/launch.h"
#include "secret/secrets.h"

enum {
        EVENTS_AT_ONCE = 64,
};

cloche_batch *cloche_batch_new(void)
{
        cloche_batch *batch = malloc(sizeof *batch);

        if (batch)
                *batch = (cloche_batch){
                        .common.directory = { .fd = -1, .logs = -1 },
                        .engine = &engine_local,
                        .spool = -1,
                        .ledger = { .lock = -1, .results = -1 },
                        .events = -1,
                        .wake = -1,
                };
        return batch;
}

static void stop_engine(cloche_batch *batch)
{
        if (batch->engine_state)
                batch->engine->release(batch);
        batch->engine_state = NULL;
        batch->progress.running = 0;
        ledger_close(&batch->ledger, &batch->common.directory);
}

void cloche_batch_free(cloche_batch *batch)
{
        if (!batch)
                return;
        stop_engine(batch);
        close_fd(&batch->spool);
        close_fd(&batch->events);
        close_fd(&batch->wake);
        digest_cache_free(batch->common.launch.digests);
        matcher_free(batch->matcher);
        tickets_release(batch);
        arena_release(&batch->arena);
        free(batch);
}

void cloche_batch_observe(cloche_batch *batch, cloche_observer observer, void *context)
{
        batch->observer = observer;
        batch->observer_context = context;
}

int common_prepare(struct common *common, const cloche_secrets *secrets, struct matcher **matcher,
                   cloche_error *error)
{
        if (!(common->launch.digests = digest_cache_new()))
                return fail_memory(error);
        TRY(matcher_of((struct matcher_sources){ .bound = secrets }, matcher, error));
        common->launch.matcher = *matcher;
        common->launch.shared_secrets = true;
        common->secrets = secrets;
        return 0;
}

void batch_wake(const cloche_batch *batch)
{
        int number = errno;

        eventfd_write(batch->wake, 1);
        errno = number;
}

static int open_events(cloche_batch *batch, cloche_error *error)
{
        struct epoll_event woken = { .events = EPOLLIN, .data.ptr = NULL };

        if ((batch->events = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
            (batch->wake = eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK)) < 0 ||
            epoll_ctl(batch->events, EPOLL_CTL_ADD, batch->wake, &woken) < 0)
                return fail_errno(error, "cannot watch the jobs");
        return 0;
}

static uint64_t default_memory_budget(const cloche_batch *batch)
{
        struct sysinfo machine;

        /* Slurm knows what its nodes have. */
        if (batch->engine == &engine_slurm || sysinfo(&machine) < 0)
                return UINT64_MAX;
        return (uint64_t)machine.totalram * machine.mem_unit;
}

static int start(cloche_batch *batch, const cloche_secrets *secrets, cloche_error *error)
{
        if (batch->engine != &engine_slurm &&
            (batch->slurm_options.count || batch->slurm_chunk || batch->slurm_program))
                return fail(error, "the options for Slurm need --engine slurm");
        if (!batch->memory_budget)
                batch->memory_budget = default_memory_budget(batch);
        TRY(common_prepare(&batch->common, secrets, &batch->matcher, error));
        TRY(tickets_issue(batch, error));
        TRY(open_events(batch, error));
        TRY(batch->engine->prepare(batch, error));

        TRY(ledger_open(&batch->ledger, &batch->common.directory, batch->resume, error));
        TRY(exchange_recover(batch, error));
        return resume_batch(batch, error);
}

/* `failure` may be NULL. */
static void end(cloche_batch *batch, const cloche_error *failure)
{
        if (failure)
                batch->failure = *failure;
        stop_engine(batch);
        batch->ended = true;
        batch_wake(batch);
}

int cloche_batch_start(cloche_batch *batch, const cloche_secrets *secrets, cloche_error *error)
{
        cloche_error failure;

        if (batch->started)
                return fail(error, "this batch has started already");
        if (!batch->source)
                return fail(error, "no jobs were given; name a file with one launch a line");
        if (!batch->common.directory.path)
                return fail(error, "no output directory was given; name one with --out DIR");
        batch->started = true;
        if (start(batch, secrets, &failure) == 0)
                return 0;
        fail_redacted(secrets, &failure);
        end(batch, &failure);
        return fail_with(error, &failure);
}

static const char *log_of(const json_t *result, const char *stream)
{
        return json_string_value(json_object_get(json_object_get(result, "logs"), stream)) ?: "";
}

int batch_report(cloche_batch *batch, struct ticket *ticket, const json_t *result, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        scoped_buffer struct buffer line = { 0 };
        const char *failure = result_succeeded(result) ? NULL : result_failure(&arena, result);

        TRY(arena_check(&arena, result_write(result, &line, error), error));
        TRY(ledger_append(&batch->ledger, &batch->common.directory, buffer_bytes(&line), error));

        batch->progress.running -= ticket->state == JOB_STARTED;
        batch->progress.failed += failure != NULL;
        batch->progress.succeeded += failure == NULL;
        ticket->state = JOB_DONE;
        if (batch->observer)
                batch->observer(batch->observer_context,
                                &(cloche_job_result){ json_string_value(json_object_get(result, "name")),
                                                      ticket->line, failure, log_of(result, "stdout"),
                                                      log_of(result, "stderr"), line.data });
        return 0;
}

/* Returns 1 at the end. */
static int handle_events(cloche_batch *batch, int timeout_ms, cloche_error *error)
{
        struct epoll_event ready[EVENTS_AT_ONCE];
        int count = epoll_wait(batch->events, ready, COUNT(ready), timeout_ms);
        eventfd_t ignored;

        if (count < 0 && errno != EINTR)
                return fail_errno(error, "cannot watch the jobs");
        for (int i = 0; i < count; i++)
                if (ready[i].data.ptr)
                        TRY(batch->engine->handle(batch, ready[i].data.ptr, error));
                else
                        eventfd_read(batch->wake, &ignored);
        if (batch->cancel_wanted && !batch->cancelled) {
                batch->cancelled = true;
                TRY(batch->engine->cancel(batch, error));
        }

        int ended = batch->engine->advance(batch, error);
        /* A network file system may only now say that it is full. */
        if (ended > 0 && fdatasync(batch->ledger.results) < 0)
                return fail_errno(error, "cannot write %s/" RESULTS_NAME, batch->common.directory.path);
        return ended;
}

int cloche_batch_poll(cloche_batch *batch, int timeout_ms, cloche_error *error)
{
        const uint64_t deadline = timeout_ms < 0 ? NEVER : clock_now() + (uint64_t)timeout_ms * MILLISECOND;
        cloche_error failure;

        if (!batch->started)
                return fail(error, "this batch has not started");
        while (!batch->ended) {
                int state = handle_events(batch, milliseconds_until(deadline), &failure);

                if (state == 0 && milliseconds_until(deadline) == 0)
                        return 0;
                if (state != 0)
                        end(batch, state < 0 ? &failure : NULL);
        }
        return batch->failure.status ? fail_underway(error, &batch->failure) : 1;
}

void cloche_batch_cancel(const cloche_batch *batch)
{
        ((cloche_batch *)batch)->cancel_wanted = true;
        batch_wake(batch);
}

int cloche_batch_fd(const cloche_batch *batch)
{
        return batch->events;
}

const cloche_progress *cloche_batch_progress(const cloche_batch *batch)
{
        return &batch->progress;
}
