/* A caller's command, in the keeper. No step waits for the caller, for a reader or for hashing. */
#include "named/state.h"

#include <sys/socket.h>

#include "base/modes.h"

void visit_hang_up(struct visit *visit)
{
        events_close(visit->events, &visit->channel);
}

void visit_refuse(struct visit *visit, const cloche_error *error)
{
        channel_send(visit->channel, MESSAGE_FAILED, error, sizeof *error, CHANNEL_NO_WAIT);
        visit->state = VISIT_OVER;
}

static void tell(const struct visit *visit, unsigned type, const void *body, size_t size)
{
        if (visit->channel >= 0)
                channel_send(visit->channel, type, body, size, CHANNEL_NO_WAIT);
}

/* A notice is sent only while the channel has plenty of room, so that the report still fits if the caller
 * does not read. */
static void pass_notice_on(void *context, const char *line)
{
        const struct visit *visit = context;

        if (ready_for(visit->channel, POLLOUT) & POLLOUT)
                tell(visit, MESSAGE_NOTICE, line, strlen(line) + 1);
}

static struct stream_wishes wishes_of(struct visit *visit)
{
        const struct remote_request *request = &visit->request;
        struct stream_wishes wishes = {
                .input = -1,
                .terminal_type = request->terminal_type,
                .sandbox_root = &visit->keeper->sandbox->life->link->root,
                .output = { .notice = request->hears_notices ? pass_notice_on : NULL,
                            .notice_context = visit,
                            .log_limit_given = request->command.log_limit_given,
                            .log_limit = request->command.log_limit,
                            .terminal = visit->is_detached ? request->command.terminal == TERMINAL_ON
                                                           : request->terminal.master >= 0,
                            .continues = true },
        };

        for (size_t i = 0; i < COUNT(wishes.output.to); i++)
                wishes.output.to[i] =
                        (struct destination){ request->destinations[i], log_write, &visit->keeper->log };
        return wishes;
}

static int plan(void *context, cloche_error *error)
{
        struct visit *visit = context;

        return lasting_plan_command(visit->keeper->sandbox, &visit->request.command, wishes_of(visit),
                                    visit->digests, &visit->worker, error);
}

/* The caller has opened the input. */
static int open_outputs(struct streams *streams, struct remote_request *request, cloche_error *error)
{
        streams->far_ends[STDIN_FILENO] = streams->owned[STDIN_FILENO] = take_fd(&request->input);
        streams->terminal.master = take_fd(&request->terminal.master);
        streams->elsewhere.input_is_open = request->is_interactive;
        streams->elsewhere.screen_is_raw = request->terminal.keyboard >= 0;
        /* A pipe to the caller does not tell where the data will end up. */
        streams->outputs.is_judged = request->is_piped;
        return streams_open_outputs(streams, error);
}

static int start(struct visit *visit, cloche_error *error)
{
        cloche_worker *worker = visit->worker;
        cloche_error failure;

        if (worker->sandbox->network)
                network_renew_notices(worker->sandbox->network);
        worker->tenant->is_detached = visit->is_detached;
        int opened = visit->is_detached ? streams_open(&worker->streams, &failure)
                                        : open_outputs(&worker->streams, &visit->request, &failure);
        bool sent = opened == 0 && lasting_send_command(worker, &failure) == 0;
        TRY(worker_begin(worker, sent ? NULL : &failure, error));
        if (events_watch(visit->events, cloche_worker_fd(worker), EPOLLIN, VISIT_EVENT_WORKER) < 0)
                return fail_errno(error, "cannot watch the worker");
        return 0;
}

void command_launch(struct visit *visit, int result, const cloche_error *failure)
{
        const bool caller_waits = visit->state == VISIT_HASHING && !visit->is_detached;
        cloche_error error;

        if (visit->channel < 0) {
                visit->state = VISIT_OVER;
                return;
        }
        if (result == 0 && caller_waits) {
                tell(visit, MESSAGE_HASHED, NULL, 0);
                visit->state = VISIT_HASHED;
                return;
        }
        if (result < 0 || start(visit, &error) < 0) {
                visit_refuse(visit, result < 0 ? failure : &error);
                return;
        }
        visit->state = VISIT_RUNNING;
        visit->keeper->commands++;
}

static int send_to_hash(struct visit *visit, cloche_error *error)
{
        if (!(visit->digests = digest_cache_new()))
                return fail_memory(error);
        visit->errand = (struct errand){ .run = plan, .context = visit };
        TRY(errands_send(&visit->keeper->errands, &visit->errand, error));
        visit->state = VISIT_HASHING;
        return 0;
}

void command_accept(struct visit *visit, struct message *message)
{
        const cloche_spec *command = &visit->request.command;
        cloche_error error;

        visit->is_detached = message->type == MESSAGE_DETACH;
        visit->message = *message;
        *message = (struct message){ 0 };
        visit->has_request =
                message_read(&visit->message, describe_remote_request, &visit->request, &error) == 0;
        if (visit->has_request && !command->record && !command->keep_record)
                command_launch(visit, plan(visit, &error), &error);
        else if (!visit->has_request || send_to_hash(visit, &error) < 0)
                visit_refuse(visit, &error);
}

void command_hear(struct visit *visit, const struct message *message)
{
        cloche_worker *worker = visit->worker;
        int signal;

        if (message->type == MESSAGE_CANCEL)
                cloche_cancel(worker);
        else if (message->type == MESSAGE_SIGNAL && message_copy(message, &signal, sizeof signal))
                cloche_signal(worker, signal);
        else if (message->type == MESSAGE_HURRY)
                cloche_hurry(worker);
        else if (message->type == MESSAGE_INPUT_ENDED)
                worker->streams.elsewhere.input_is_open = false;
}

void command_abandon(struct visit *visit)
{
        const struct terminal *terminal = &visit->request.terminal;

        events_forget(visit->events, visit->channel);
        shutdown(visit->worker->link->channel, SHUT_WR);
        cloche_hurry(visit->worker);
        restore_abandoned_terminal(terminal->keyboard, &terminal->raw, &terminal->before);
}

void command_notice(struct visit *visit, const char *line)
{
        if (visit->state == VISIT_RUNNING && !visit->is_detached && !visit->worker->draining)
                streams_notice(&visit->worker->streams, line);
}

static void report(const struct visit *visit)
{
        const cloche_worker *worker = visit->worker;
        struct remote_report report = { .failure = worker->failure,
                                        .status = worker->result.status,
                                        .counts = { worker->result.out.counts, worker->result.err.counts },
                                        .record = worker->result.record };

        if (visit->channel >= 0)
                channel_write(visit->channel, MESSAGE_REPORT, describe_remote_report, &report, NULL);
}

static void finish(struct visit *visit)
{
        cloche_worker *worker = visit->worker;

        /* First, so that the caller's readers see the end of the output as soon as the caller has gone. */
        remote_request_close(&visit->request);
        if (visit->is_detached && visit->channel >= 0)
                visit_refuse(visit, &worker->failure);
        else
                report(visit);
        visit_hang_up(visit);
        visit->state = worker_continue(worker, log_write, &visit->keeper->log) ? VISIT_ECHOING : VISIT_OVER;
}

static void tell_progress(struct visit *visit)
{
        cloche_worker *worker = visit->worker;
        struct link *link = worker->link;

        if (visit->is_detached) {
                if (!link->has_started)
                        return;
                tell(visit, MESSAGE_STARTED, NULL, 0);
                visit_hang_up(visit);
        }
        if (link->stopped && cloche_worker_has_terminal(worker))
                cloche_suspend(worker);
        if (link->stopped && (ready_for(visit->channel, POLLOUT) & POLLOUT))
                tell(visit, MESSAGE_STOPPED, NULL, 0);
        link->stopped = false;
        if (link->has_outcome && !visit->has_told_end)
                tell(visit, MESSAGE_ENDED, &link->outcome, sizeof link->outcome);
        visit->has_told_end = link->has_outcome;
}

void command_move(struct visit *visit)
{
        if (visit->state != VISIT_RUNNING && visit->state != VISIT_ECHOING)
                return;
        bool has_ended = worker_step(visit->worker, 0, NULL) != 0;
        if (visit->state == VISIT_ECHOING) {
                visit->state = has_ended ? VISIT_OVER : VISIT_ECHOING;
                return;
        }
        tell_progress(visit);
        if (has_ended)
                finish(visit);
}
