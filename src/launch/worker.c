/* A running worker's handle: its events, its end and its result. */
#include "launch/worker.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/process.h"
#include "base/tree.h"

cloche_worker *worker_new(struct stream_wishes wishes)
{
        cloche_worker *worker = malloc(sizeof *worker);

        if (!worker)
                return NULL;
        *worker =
                (cloche_worker){ .events = { .epoll = -1 }, .channel = -1, .process = -1, .end_notice = -1 };
        streams_init(&worker->streams, wishes);
        return worker;
}

static bool request(const cloche_worker *worker, struct request request)
{
        int number = errno;
        bool sent = TEMP_FAILURE_RETRY(send(worker->channel, &request, sizeof request, MSG_NOSIGNAL)) > 0;

        errno = number;
        return sent;
}

void cloche_cancel(const cloche_worker *worker)
{
        request(worker, (struct request){ .kind = REQUEST_CANCEL });
        if (worker->network)
                network_abandon(worker->network);
}

bool cloche_signal(const cloche_worker *worker, int signal)
{
        int number = errno;

        if (signal < 0 || signal >= NSIG)
                return false;
        if (signal != SIGWINCH || !streams_have_terminal(&worker->streams))
                return request(worker, (struct request){ REQUEST_SIGNAL, signal });
        terminal_copy_size(&worker->streams.terminal);
        errno = number;
        return true;
}

static void worker_fail(cloche_worker *worker, const cloche_error *error)
{
        if (!worker->failure.status)
                worker->failure = *error;
        cloche_cancel(worker);
}

/* Returns whether there may be more. */
static bool read_report(cloche_worker *worker)
{
        struct report report;
        ssize_t size =
                worker->channel_closed ? 0 : recv(worker->channel, &report, sizeof report, MSG_DONTWAIT);

        /* A peer that left requests unread resets the connection, but what it sent is still there. */
        if (size < 0 && (errno == EAGAIN || errno == EINTR || errno == ECONNRESET))
                return errno != EAGAIN;
        if (size != sizeof report) {
                events_forget(worker->events, worker->channel);
                worker->channel_closed = true;
                return false;
        }
        worker->stopped = report.kind == REPORT_STOPPED;
        if (report.kind == REPORT_FAILED && !worker->failure.status)
                worker->failure = report.error;
        if (report.kind == REPORT_ENDED) {
                worker->outcome = report.outcome;
                worker->has_outcome = true;
        }
        return true;
}

static int handle_streams(cloche_worker *worker, uint32_t event, cloche_error *error)
{
        TRY(streams_handle(&worker->streams, event, error));
        if (outputs_take_hang_up(&worker->streams.outputs)) {
                cloche_signal(worker, SIGPIPE);
                cloche_cancel(worker);
        }
        return 0;
}

static int read_network(cloche_worker *worker, cloche_error *error)
{
        int state = network_read(worker->network, streams_notice, &worker->streams, error);

        if (state) {
                events_forget(worker->events, network_fd(worker->network));
                worker->network_ended = true;
        }
        return state;
}

/* For a tree that has ended. A worker that was cut short has a status that says so, and is not waited for. */
static bool has_delivered(cloche_worker *worker)
{
        cloche_error error;
        bool cut_short = worker->failure.status || worker->outcome.reason == CLOCHE_TIMEOUT ||
                         worker->outcome.reason == CLOCHE_CANCELLED;

        if (!worker->network || worker->network_ended)
                return true;
        network_finish(worker->network);
        if (read_network(worker, &error) < 0 && !cut_short)
                worker_fail(worker, &error);
        return worker->network_ended || cut_short;
}

static int handle(cloche_worker *worker, uint32_t event, cloche_error *error)
{
        switch (event) {
        case EVENT_NETWORK:
                return read_network(worker, error);
        case EVENT_PROCESS:
                events_forget(worker->events, worker->process);
                worker->process_ended = true;
                while (read_report(worker))
                        continue;
                return 0;
        case EVENT_CHANNEL:
                read_report(worker);
                return 0;
        default:
                return handle_streams(worker, event - EVENT_STREAMS, error);
        }
}

/* Closing the lifeline makes the supervisor end whatever still runs. */
static void end_processes(cloche_worker *worker)
{
        if (worker->channel >= 0)
                shutdown(worker->channel, SHUT_WR);
        int status = process_reap(&worker->process);
        while (worker->channel >= 0 && read_report(worker))
                continue;
        events_forget(worker->events, worker->channel);
        /* In case the keeper was killed. */
        if (worker->private_on_disk && worker->channel >= 0 && status != 0)
                remove_tree(AT_FDCWD, worker->private_on_disk);
}

static void conclude(cloche_worker *worker)
{
        const struct outcome *outcome = &worker->outcome;
        cloche_result *result = &worker->result;
        int status = outcome->wait_status;

        *result =
                (cloche_result){ .reason = worker->has_outcome ? outcome->reason : CLOCHE_LAUNCH_FAILED,
                                 .exit_code =
                                         worker->has_outcome && WIFEXITED(status) ? WEXITSTATUS(status) : -1,
                                 .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                                 .limit = outcome->reason == CLOCHE_LIMIT ? limit_name(outcome->limit) : NULL,
                                 .wall_ns = outcome->wall_ns,
                                 .user_ns = outcome->user_ns,
                                 .system_ns = outcome->system_ns,
                                 .max_rss_bytes = outcome->max_rss_bytes,
                                 .out = streams_result(&worker->streams, CLOCHE_STDOUT),
                                 .err = streams_result(&worker->streams, CLOCHE_STDERR) };
        result->status = worker->failure.status             ? worker->failure.status
                         : result->reason == CLOCHE_TIMEOUT ? CLOCHE_STATUS_TIMEOUT
                         : result->signal                   ? 128 + result->signal
                                                            : result->exit_code;
}

static void begin_draining(cloche_worker *worker)
{
        cloche_error error;

        end_processes(worker);
        if (streams_end(&worker->streams, &error) < 0)
                worker_fail(worker, &error);
        if (worker->network)
                events_forget(worker->events, network_fd(worker->network));
        conclude(worker);
        streams_notice(&worker->streams,
                       hint_at_end(&worker->plan, &worker->hints, worker->result.exit_code));
        worker->stopped = false;
        worker->draining = true;
}

static void worker_finish(cloche_worker *worker)
{
        cloche_error error;

        if (!worker->has_outcome && !worker->failure.status)
                error_set(&worker->failure, 0, "the supervisor was killed before the worker had ended");
        if (worker->failure.status)
                redact_error(worker->matcher, &worker->failure);

        conclude(worker);
        if (worker->record.document && record_end(worker, &error) < 0) {
                worker_fail(worker, &error);
                worker->result.status = worker->failure.status;
        }
        worker->ended = true;
}

int worker_abort_start(cloche_worker *worker, const cloche_error *cause, cloche_error *error)
{
        worker_fail(worker, cause);
        begin_draining(worker);
        if (!streams_delivered(&worker->streams))
                return 0;
        /* No event has made its descriptor readable yet. */
        worker->end_notice = eventfd(1, EFD_CLOEXEC);
        if (worker->end_notice < 0 ||
            events_watch(worker->events, worker->end_notice, EPOLLIN, EVENT_PROCESS) < 0)
                return fail_with(error, cause);
        worker_finish(worker);
        return 0;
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
        bool tree_ended = worker->process_ended &&
                          (worker->has_outcome || worker->channel_closed || worker->failure.status);
        if (!worker->draining && (broken || (tree_ended && has_delivered(worker))))
                begin_draining(worker);
        if (worker->draining && (broken || streams_delivered(&worker->streams)))
                worker_finish(worker);
}

int cloche_poll(cloche_worker *worker, int timeout_ms, cloche_error *error)
{
        uint64_t deadline = timeout_ms < 0 ? NEVER : clock_now() + (uint64_t)timeout_ms * MILLISECOND;

        worker->stopped = false;
        while (!worker->ended) {
                handle_events(worker, milliseconds_until(deadline));
                if (!worker->ended && (worker->stopped || milliseconds_until(deadline) == 0))
                        return 0;
        }
        return worker->failure.status ? fail_underway(error, &worker->failure) : 1;
}

int cloche_wait(cloche_worker *worker, cloche_error *error)
{
        int state;

        while ((state = cloche_poll(worker, -1, error)) == 0)
                continue;
        return state < 0 ? -1 : 0;
}

void cloche_worker_free(cloche_worker *worker)
{
        if (!worker)
                return;
        if (!worker->draining)
                end_processes(worker);
        streams_release(&worker->streams);
        network_free(worker->network);
        close_fd(&worker->channel);
        close_fd(&worker->end_notice);
        close_fd(&worker->events.epoll);

        json_decref(worker->record.document);
        buffer_release(&worker->record.text);
        matcher_free(worker->own_matcher);
        plan_release(&worker->plan);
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
        return worker->stopped;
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

        worker->stopped = false;
        if (streams_resume(&worker->streams, &error) < 0)
                worker_fail(worker, &error);
        cloche_signal(worker, SIGCONT);
}

bool worker_was_interrupted(const cloche_worker *worker)
{
        return worker->streams.terminal.interrupted;
}

void worker_hurry(cloche_worker *worker)
{
        outputs_hurry(&worker->streams.outputs);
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
