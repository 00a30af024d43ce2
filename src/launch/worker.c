/* A running worker's handle: its events, its end and its result. */
#include "launch/worker.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

#include "launch/binding.h"
#include "launch/commit.h"
#include "launch/lasting.h"
#include "launch/remote.h"
#include "launch/staging.h"

enum event {
        EVENT_LINK,
        EVENT_AFTERMATH,
        EVENT_SANDBOX, /* this and the next are the first of several */
        EVENT_STREAMS = EVENT_SANDBOX + SANDBOX_EVENT_COUNT,
        EVENT_COUNT = EVENT_STREAMS + STREAMS_EVENT_COUNT,
};

int worker_create(struct stream_wishes wishes, cloche_worker **created, cloche_error *error)
{
        cloche_worker *worker = *created = malloc(sizeof *worker);

        if (!worker)
                return fail_memory(error);
        *worker = (cloche_worker){ .events.epoll = epoll_create1(EPOLL_CLOEXEC),
                                   .end_notice = -1,
                                   .aftermath = NO_AFTERMATH };
        streams_init(&worker->streams, wishes);
        return worker->events.epoll < 0 ? fail_errno(error, "cannot watch the worker") : 0;
}

void worker_own_sandbox(cloche_worker *worker, struct sandbox *sandbox)
{
        worker->sandbox = sandbox;
        worker->plan = &sandbox->plan;
        worker->link = &sandbox->link;
        sandbox->notice = streams_notice;
        sandbox->notice_context = &worker->streams;
}

bool worker_adds_term(const cloche_worker *worker)
{
        return streams_have_terminal(&worker->streams) && !plan_variable(worker->plan, "TERM");
}

static bool owns_sandbox(const cloche_worker *worker)
{
        return worker->sandbox && !worker->tenant;
}

/* Once the processes have ended, the only thing left to interrupt is the wait for the network. */
static void abandon_network(const cloche_worker *worker)
{
        if (owns_sandbox(worker) && worker->sandbox->network)
                network_abandon(worker->sandbox->network);
}

void cloche_cancel(const cloche_worker *worker)
{
        if (!link_request(worker->link, MESSAGE_CANCEL, NULL, 0))
                abandon_network(worker);
}

bool cloche_signal(const cloche_worker *worker, int signal)
{
        int number = errno;

        if (signal < 0 || signal >= NSIG)
                return false;
        if (signal == SIGWINCH && streams_have_terminal(&worker->streams)) {
                terminal_copy_size(&worker->streams.terminal);
                errno = number;
                return true;
        }
        /* A keeper listens on while it delivers the output. */
        if (worker->remote && link_has_ended(worker->link))
                return false;
        if (link_request(worker->link, MESSAGE_SIGNAL, &signal, sizeof signal))
                return true;
        if (signal == SIGINT || signal == SIGHUP || signal == SIGQUIT)
                abandon_network(worker);
        return false;
}

static void note_failure(cloche_worker *worker, const cloche_error *error)
{
        if (!worker->failure.status)
                worker->failure = *error;
}

static void worker_fail(cloche_worker *worker, const cloche_error *error)
{
        note_failure(worker, &worker->link->failure);
        note_failure(worker, error);
        cloche_cancel(worker);
}

static int handle_streams(cloche_worker *worker, uint32_t event, cloche_error *error)
{
        TRY(streams_handle(&worker->streams, event, error));
        if (worker->remote)
                remote_follow_input(worker);
        if (!worker->draining && !worker->is_over_output_limit &&
            outputs_are_over_limit(&worker->streams.outputs)) {
                worker->is_over_output_limit = true;
                link_request(worker->link, MESSAGE_OVER_OUTPUT_LIMIT, NULL, 0);
        }
        if (outputs_take_hang_up(&worker->streams.outputs)) {
                cloche_signal(worker, SIGPIPE);
                cloche_cancel(worker);
        }
        return 0;
}

/* A named sandbox's keeper logs the failure that it finds in the link. */
static int hear_aftermath(cloche_worker *worker, cloche_error *error)
{
        if (aftermath_hear(&worker->aftermath, &worker->link->failure) < 0)
                return fail_with(error, &worker->link->failure);
        return 0;
}

static int handle(cloche_worker *worker, uint32_t event, cloche_error *error)
{
        if (event >= EVENT_STREAMS)
                return handle_streams(worker, event - EVENT_STREAMS, error);
        if (event >= EVENT_SANDBOX)
                return sandbox_handle(worker->sandbox, event - EVENT_SANDBOX, error);
        if (event == EVENT_AFTERMATH)
                return hear_aftermath(worker, error);
        link_hear(worker->link);
        return owns_sandbox(worker) ? staging_watch(worker->sandbox, error) : 0;
}

static bool processes_have_ended(cloche_worker *worker)
{
        const struct link *link = worker->link;
        bool cut_short = worker->failure.status || link->failure.status ||
                         link->outcome.reason == CLOCHE_TIMEOUT || link->outcome.reason == CLOCHE_CANCELLED;
        cloche_error error;

        if (worker->remote)
                return worker->remote->has_report || link->closed;
        if (worker->tenant)
                return link_has_ended(link);
        int state = sandbox_has_ended(worker->sandbox, cut_short, &error);
        if (state < 0)
                worker_fail(worker, &error);
        return state != 0;
}

static void end_processes(cloche_worker *worker)
{
        if (worker->tenant || worker->remote)
                link_cut(worker->link);
        else if (worker->sandbox)
                sandbox_end(worker->sandbox);
}

/* The result must not depend on whether the worker ended before its last output was counted. */
static void apply_output_limit(const cloche_worker *worker, struct outcome *outcome)
{
        if (!worker->link->has_outcome || !outputs_are_over_limit(&worker->streams.outputs))
                return;
        outcome->limits_hit |= 1U << LIMIT_OUTPUT;
        if (outcome->reason != CLOCHE_EXITED && outcome->reason != CLOCHE_SIGNALED)
                return;
        outcome->reason = CLOCHE_LIMIT;
        outcome->limit = LIMIT_OUTPUT;
        outcome->wait_status = W_EXITCODE(0, SIGKILL);
}

static void conclude(cloche_worker *worker)
{
        struct outcome *outcome = &worker->link->outcome;
        cloche_result *result = &worker->result;

        apply_output_limit(worker, outcome);

        const int status = outcome->wait_status;
        *result = (cloche_result){
                .reason = worker->link->has_outcome ? outcome->reason : CLOCHE_LAUNCH_FAILED,
                .exit_code = worker->link->has_outcome && WIFEXITED(status) ? WEXITSTATUS(status) : -1,
                .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                .limit = outcome->reason == CLOCHE_LIMIT ? limit_name(outcome->limit) : NULL,
                .wall_ns = outcome->wall_ns,
                .user_ns = outcome->user_ns,
                .system_ns = outcome->system_ns,
                .max_rss_bytes = outcome->max_rss_bytes,
                .out = streams_result(&worker->streams, CLOCHE_STDOUT),
                .err = streams_result(&worker->streams, CLOCHE_STDERR)
        };
        result->status = worker->failure.status             ? worker->failure.status
                         : result->reason == CLOCHE_TIMEOUT ? CLOCHE_STATUS_TIMEOUT
                         : result->signal                   ? 128 + result->signal
                                                            : result->exit_code;
        /* Without a message, which could wait for the same reader. */
        if (result->status == 0 && outputs_were_dropped(&worker->streams.outputs))
                result->status = CLOCHE_STATUS_FAILED;
        if (worker->remote)
                remote_amend_result(worker);
}

static int close_stage(void *sandbox, cloche_error *error)
{
        return staging_end(sandbox, error);
}

static int store_image(void *sandbox, cloche_error *error)
{
        return commit_image(sandbox, error);
}

static void begin_aftermath(cloche_worker *worker, int (*step)(void *, cloche_error *))
{
        cloche_error error;

        if (aftermath_begin(&worker->aftermath, events_from(worker->events, EVENT_AFTERMATH), step,
                            worker->sandbox, &error) < 0)
                note_failure(worker, &error);
}

static bool has_exited(const struct link *link)
{
        return link->has_outcome && link->outcome.reason == CLOCHE_EXITED;
}

static void begin_draining(cloche_worker *worker)
{
        cloche_error error;

        end_processes(worker);
        note_failure(worker, &worker->link->failure);
        if (worker->tenant && !has_exited(worker->link) &&
            lookout_check(worker->sandbox->lookout, &error) < 0)
                note_failure(worker, &error);
        if (streams_end(&worker->streams, &error) < 0)
                worker_fail(worker, &error);
        conclude(worker);

        scoped(arena_release) struct arena arena = { 0 };
        /* A watched worker gets a whole report. */
        if (!worker->remote && worker->plan->program && worker->sandbox->sightings < 0)
                streams_notice(&worker->streams, hint_at_end(worker->plan, &arena, &worker->result));
        worker->link->stopped = false;
        worker->draining = true;
        if (owns_sandbox(worker) && worker->sandbox->stage.lock >= 0)
                begin_aftermath(worker, close_stage);
}

/* A worker that is cancelled or meets a limit may still exit with 0. */
static bool has_succeeded(const cloche_result *result)
{
        return result->status == 0 && result->reason == CLOCHE_EXITED;
}

/* Returns whether it is underway. */
static bool begin_commit(cloche_worker *worker)
{
        if (!owns_sandbox(worker) || !worker->plan->commit || worker->has_begun_commit)
                return false;
        worker->has_begun_commit = true;
        conclude(worker);
        if (has_succeeded(&worker->result))
                begin_aftermath(worker, store_image);
        return aftermath_is_underway(&worker->aftermath);
}

/* Its output is delivered, and the aftermath is done. */
static bool is_done(cloche_worker *worker)
{
        return streams_delivered(&worker->streams) && !aftermath_is_underway(&worker->aftermath) &&
               !begin_commit(worker);
}

static void worker_finish(cloche_worker *worker)
{
        cloche_error error;

        if (!worker->link->has_outcome && !worker->failure.status)
                error_set(&worker->failure, 0, "the supervisor was killed before the worker had ended");
        if (worker->failure.status)
                redact_error(worker->matcher, &worker->failure);

        conclude(worker);
        if (worker->record.document && record_end(worker, &error) < 0) {
                worker_fail(worker, &error);
                worker->result.status = worker->failure.status;
        }
        if (worker->tenant && !worker->streams.wishes.output.continues)
                tenant_leave_output(worker);
        worker->ended = true;
}

static int abort_start(cloche_worker *worker, const cloche_error *cause, cloche_error *error)
{
        worker_fail(worker, cause);
        begin_draining(worker);
        if (!is_done(worker))
                return 0;
        /* No event has made its descriptor readable yet. */
        worker->end_notice = eventfd(1, EFD_CLOEXEC);
        if (worker->end_notice < 0 ||
            events_watch(worker->events, worker->end_notice, EPOLLIN, EVENT_LINK) < 0)
                return fail_with(error, cause);
        worker_finish(worker);
        return 0;
}

static int watch(cloche_worker *worker, cloche_error *error)
{
        TRY(link_watch(worker->link, events_from(worker->events, EVENT_LINK), error));
        if (owns_sandbox(worker))
                TRY(sandbox_watch(worker->sandbox, events_from(worker->events, EVENT_SANDBOX), error));
        return streams_start_input(&worker->streams, events_from(worker->events, EVENT_STREAMS), error);
}

int worker_begin(cloche_worker *worker, const cloche_error *failure, cloche_error *error)
{
        cloche_error cause;

        streams_close_far_ends(&worker->streams);
        if (worker->plan && worker->plan->program)
                worker->streams.outputs.ceiling = worker->plan->limits[LIMIT_OUTPUT];
        if (streams_start_output(&worker->streams, worker->matcher,
                                 events_from(worker->events, EVENT_STREAMS), &cause) == 0 &&
            !failure && watch(worker, &cause) == 0)
                return 0;
        return abort_start(worker, failure ?: &cause, error);
}

static void handle_events(cloche_worker *worker, int timeout_ms)
{
        struct epoll_event ready[EVENT_COUNT + 1];
        int count = epoll_wait(worker->events.epoll, ready, COUNT(ready), timeout_ms);
        bool broken = count < 0 && errno != EINTR;
        cloche_error error;

        if (broken) {
                error_set(&error, errno, "cannot watch the worker");
                worker_fail(worker, &error);
        }
        for (int i = 0; i < count; i++)
                if (handle(worker, ready[i].data.u32, &error) < 0)
                        worker_fail(worker, &error);
        if (!worker->draining && (broken || processes_have_ended(worker)))
                begin_draining(worker);
        if (worker->draining && (broken || is_done(worker)))
                worker_finish(worker);
}

static int state_of(const cloche_worker *worker, cloche_error *error)
{
        if (!worker->ended)
                return 0;
        return worker->failure.status ? fail_underway(error, &worker->failure) : 1;
}

int worker_step(cloche_worker *worker, int timeout_ms, cloche_error *error)
{
        if (!worker->ended)
                handle_events(worker, timeout_ms);
        return state_of(worker, error);
}

bool worker_continue(cloche_worker *worker, cloche_sink sink, void *context)
{
        json_decref(take(worker->record.document));
        worker->ended = outputs_continue(&worker->streams.outputs, sink, context, NULL) < 0 ||
                        streams_delivered(&worker->streams);
        return !worker->ended;
}

int cloche_poll(cloche_worker *worker, int timeout_ms, cloche_error *error)
{
        uint64_t deadline = timeout_ms < 0 ? NEVER : clock_now() + (uint64_t)timeout_ms * MILLISECOND;

        worker->link->stopped = false;
        while (!worker->ended) {
                handle_events(worker, milliseconds_until(deadline));
                if (!worker->ended && (worker->link->stopped || milliseconds_until(deadline) == 0))
                        return 0;
        }
        return state_of(worker, error);
}

int cloche_wait(cloche_worker *worker, cloche_error *error)
{
        int state;

        while ((state = cloche_poll(worker, -1, error)) == 0)
                continue;
        return state < 0 ? -1 : 0;
}

void worker_end_now(cloche_worker *worker)
{
        if (!worker->draining)
                end_processes(worker);
        aftermath_release(&worker->aftermath);
        if (owns_sandbox(worker))
                staging_end(worker->sandbox, NULL);
}

void cloche_worker_free(cloche_worker *worker)
{
        if (!worker)
                return;
        worker_end_now(worker);
        streams_release(&worker->streams);
        close_fd(&worker->end_notice);
        close_fd(&worker->events.epoll);

        json_decref(worker->record.document);
        buffer_release(&worker->record.text);
        arena_release(&worker->record.arena);
        if (worker->remote)
                remote_free(worker->remote);
        else if (worker->tenant)
                tenant_free(worker->tenant);
        else
                sandbox_free(worker->sandbox);
        free(worker);
}

int cloche_worker_fd(const cloche_worker *worker)
{
        return worker->events.epoll;
}

const cloche_result *cloche_worker_result(const cloche_worker *worker)
{
        return worker->ended ? &worker->result : NULL;
}

bool cloche_worker_stopped(const cloche_worker *worker)
{
        return worker->link->stopped;
}

bool cloche_worker_has_terminal(const cloche_worker *worker)
{
        return streams_have_terminal(&worker->streams);
}

void cloche_suspend(cloche_worker *worker)
{
        cloche_error error;

        if (streams_suspend(&worker->streams, &error) < 0)
                worker_fail(worker, &error);
}

void cloche_resume(cloche_worker *worker)
{
        cloche_error error;

        worker->link->stopped = false;
        if (streams_resume(&worker->streams, &error) < 0)
                worker_fail(worker, &error);
        cloche_signal(worker, SIGCONT);
}

bool cloche_worker_interrupted(const cloche_worker *worker)
{
        return worker->streams.terminal.interrupted;
}

void cloche_hurry(cloche_worker *worker)
{
        outputs_hurry(&worker->streams.outputs);
        if (worker->remote)
                link_request(worker->link, MESSAGE_HURRY, NULL, 0);
}

const struct matcher *worker_matcher(const cloche_worker *worker)
{
        return worker->matcher;
}

void worker_take_protocol(cloche_worker *worker, int *requests, int *answers)
{
        *requests = take_fd(&worker->streams.protocol[0]);
        *answers = take_fd(&worker->streams.protocol[1]);
}

json_t *worker_record(const cloche_worker *worker)
{
        return worker->result.record ? worker->record.document : NULL;
}
