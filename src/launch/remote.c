#include "launch/remote.h"

#include <fcntl.h>

#include "plan/resolve.h"
#include "secret/env_file.h"

static void describe_command(struct wire *wire, cloche_spec *command)
{
        wire_string(wire, &command->program);
        wire_strings(wire, &command->arguments);
        wire_list(wire, &command->entries);
        list_each (entry, &command->entries) {
                wire_value(wire, &entry->kind);
                wire_string(wire, &entry->name);
                wire_string(wire, &entry->value);
                wire_string(wire, &entry->content);
                wire_value(wire, &entry->from_file);
        }
        wire_list(wire, &command->sources);
        list_each (source, &command->sources) {
                wire_string(wire, &source->spelled);
                wire_string(wire, &source->opened);
        }
        wire_strings(wire, &command->public_names);
        wire_string(wire, &command->workdir);
        wire_value(wire, &command->timeout);
        wire_value(wire, &command->log_limit_given);
        wire_value(wire, &command->log_limit);
        wire_value(wire, &command->terminal);
        wire_string(wire, &command->record);
        wire_value(wire, &command->keep_record);
}

void describe_remote_request(struct wire *wire, void *remote_request)
{
        struct remote_request *request = remote_request;

        describe_command(wire, &request->command);
        wire_string(wire, &request->terminal_type);
        wire_descriptor(wire, &request->input);
        wire_descriptor(wire, &request->destinations[0]);
        wire_descriptor(wire, &request->destinations[1]);
        wire_value(wire, &request->is_piped);
        wire_value(wire, &request->hears_notices);
        wire_value(wire, &request->is_interactive);
        wire_descriptor(wire, &request->terminal.master);
        wire_descriptor(wire, &request->terminal.keyboard);
        wire_value(wire, &request->terminal.before);
        wire_value(wire, &request->terminal.raw);
}

void describe_remote_report(struct wire *wire, void *remote_report)
{
        struct remote_report *report = remote_report;

        wire_value(wire, &report->failure);
        wire_value(wire, &report->status);
        wire_value(wire, &report->counts);
        wire_string(wire, &report->record);
}

void remote_request_close(struct remote_request *request)
{
        close_fd(&request->input);
        close_fd(&request->destinations[0]);
        close_fd(&request->destinations[1]);
        close_fd(&request->terminal.master);
        close_fd(&request->terminal.keyboard);
}

static int fail_without_keeper(cloche_error *error)
{
        return fail_as(error, CLOCHE_ERROR_SYSTEM, "the sandbox has ended, or its keeper was killed");
}

int remote_await(int channel, unsigned type, struct message *message, cloche_error *error)
{
        cloche_error cause;

        if (channel_receive(channel, CHANNEL_WAIT, message, &cause) < 0)
                return cause.number == EPIPE ? fail_without_keeper(error) : fail_with(error, &cause);
        if (message->type == MESSAGE_FAILED && message_copy(message, &cause, sizeof cause))
                return fail_with(error, &cause);
        return message->type == type ? 0 : fail_without_keeper(error);
}

/* The keeper has neither this process's variables nor its descriptors, which a path may name. */
static int read_imports(cloche_spec *command, struct arena *arena, cloche_error *error)
{
        typeof(command->entries) given = command->entries;

        command->entries = (typeof(given)){ 0 };
        /* The list is borrowed, so it must move before it grows. */
        command->sources.capacity = command->sources.count;
        list_each (entry, &given) {
                scoped_buffer struct buffer text = { 0 };
                struct entry read = *entry;
                struct source source;

                if (entry->kind == ENTRY_ENV_FILE) {
                        TRY(env_file_load(arena, entry->value, &source, &text, error));
                        list_add(arena, &command->sources, source);
                        read.content = arena_copy(arena, buffer_bytes(&text));
                }
                if (entry->kind != ENTRY_IMPORT || (read.content = getenv(entry->name)))
                        list_add(arena, &command->entries, read);
        }
        return arena_check(arena, 0, error);
}

/* The request borrows everything. */
static int begin_request(const cloche_spec *command, struct arena *arena, struct remote_request *request,
                         cloche_error *error)
{
        *request = (struct remote_request){ .command = *command,
                                            .terminal_type = getenv("TERM") ?: "dumb",
                                            .input = -1,
                                            .destinations = { -1, -1 },
                                            .terminal = { .master = -1, .keyboard = -1 } };
        TRY(check_command_settings(command, error));
        return read_imports(&request->command, arena, error);
}

/* A keeper that has turned this process away has left its reason, which the next read finds. */
static int send_request(int channel, unsigned type, struct remote_request *request, cloche_error *error)
{
        bool sent = channel_write(channel, type, describe_remote_request, request, error) == 0;

        return sent || errno == EPIPE || errno == ECONNRESET ? 0 : -1;
}

int remote_detach(int channel, const cloche_spec *command, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        scoped_message struct message answer = { 0 };
        struct remote_request request;

        TRY(begin_request(command, &arena, &request, error));
        TRY(send_request(channel, MESSAGE_DETACH, &request, error));
        return remote_await(channel, MESSAGE_STARTED, &answer, error);
}

static int fetch_terminal(cloche_worker *worker, cloche_error *error)
{
        scoped_message struct message answer = { 0 };

        if (channel_send(worker->link->channel, MESSAGE_OPEN_TERMINAL, NULL, 0, CHANNEL_WAIT) < 0 &&
            errno != EPIPE && errno != ECONNRESET)
                return fail_errno(error, "cannot ask the sandbox for a terminal");
        TRY(remote_await(worker->link->channel, MESSAGE_OPEN_TERMINAL, &answer, error));
        return message_read(&answer, describe_descriptor, &worker->streams.terminal.master, error);
}

/* Output for a sink or for the result comes back through a pipe. */
static int choose_destination(cloche_worker *worker, size_t index, struct remote_request *request,
                              cloche_error *error)
{
        struct outputs *outputs = &worker->streams.outputs;
        struct output *output = &outputs->each[index];
        int ends[2];

        request->destinations[index] =
                index && outputs->merged ? request->destinations[0] : output->sink.to.fd;
        if (request->destinations[index] >= 0)
                return 0;
        if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
                return fail_errno(error, "cannot make a pipe to the worker");
        output->source = ends[0];
        request->destinations[index] = worker->remote->pipes[index] = ends[1];
        request->is_piped = true;
        return 0;
}

static int hand_over(cloche_worker *worker, struct remote_request *request, cloche_error *error)
{
        struct streams *streams = &worker->streams;

        if (streams->wishes.output.terminal)
                TRY(fetch_terminal(worker, error));
        TRY(streams_open_input(streams, error));
        request->input = streams->far_ends[STDIN_FILENO];
        request->terminal = streams->terminal;
        request->hears_notices = streams->wishes.output.notice || streams->wishes.output.to[1].fd < 0;
        request->is_interactive = worker->remote->is_interactive = input_is_open(&streams->input);
        TRY(choose_destination(worker, 0, request, error));
        TRY(choose_destination(worker, 1, request, error));
        return send_request(worker->link->channel, MESSAGE_EXEC, request, error);
}

static int take_report(struct remote *remote, struct message *message, cloche_error *error)
{
        TRY(message_read(message, describe_remote_report, &remote->report, error));
        remote->arena = message->arena;
        message->arena = (struct arena){ 0 };
        remote->has_report = true;
        return remote->report.failure.status ? fail_with(error, &remote->report.failure) : 0;
}

static int hear_keeper(void *context, struct message *message, cloche_error *error)
{
        cloche_worker *worker = context;

        if (!message)
                return worker->remote->has_report ? 0 : fail_without_keeper(error);
        if (message->type == MESSAGE_NOTICE && message->body.size)
                streams_notice(&worker->streams, message->body.data);
        return message->type == MESSAGE_REPORT ? take_report(worker->remote, message, error) : 0;
}

static int create(int *channel, const cloche_spec *command, cloche_worker **created, cloche_error *error)
{
        TRY(worker_create(stream_wishes_of(command, false), created, error));

        cloche_worker *worker = *created;
        struct remote *remote = worker->remote = malloc(sizeof *remote);
        if (!remote)
                return fail_memory(error);
        *remote = (struct remote){ .link = NO_LINK, .pipes = { -1, -1 } };
        remote->link.channel = take_fd(channel);
        remote->link.hear_other = hear_keeper;
        remote->link.context = worker;
        worker->link = &remote->link;
        return 0;
}

/* Hashing may take long, and the caller must be interruptible meanwhile. It takes over its signals only
 * afterwards, so the command waits for MESSAGE_HASHED to come back. */
static int await_hashing(const cloche_worker *worker, const cloche_spec *command, cloche_error *error)
{
        scoped_message struct message answer = { 0 };

        TRY(remote_await(worker->link->channel, MESSAGE_HASHED, &answer, error));
        if (command->fork.before_start)
                command->fork.before_start();
        link_request(worker->link, MESSAGE_HASHED, NULL, 0);
        return 0;
}

int remote_exec(int *channel, const cloche_spec *command, cloche_worker **started, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        scoped(cloche_worker_free_pointer) cloche_worker *worker = NULL;
        const bool is_recorded = command->record || command->keep_record;
        struct remote_request request;

        TRY(begin_request(command, &arena, &request, error));
        TRY(create(channel, command, &worker, error));
        if (!is_recorded && command->fork.before_start)
                command->fork.before_start();
        TRY(hand_over(worker, &request, error));
        if (is_recorded)
                TRY(await_hashing(worker, command, error));
        TRY(worker_begin(worker, NULL, error));
        *started = take(worker);
        return 0;
}

void remote_follow_input(cloche_worker *worker)
{
        if (!worker->remote->is_interactive || input_is_open(&worker->streams.input))
                return;
        worker->remote->is_interactive = false;
        link_request(worker->link, MESSAGE_INPUT_ENDED, NULL, 0);
}

void remote_amend_result(cloche_worker *worker)
{
        const struct remote *remote = worker->remote;
        cloche_counts *counts[] = { &worker->result.out.counts, &worker->result.err.counts };

        if (!remote->has_report)
                return;
        for (size_t i = 0; i < COUNT(counts); i++) {
                const cloche_counts own = *counts[i];

                *counts[i] = remote->report.counts[i];
                counts[i]->truncated |= own.truncated;
                if (remote->pipes[i] >= 0)
                        counts[i]->retained_bytes = own.retained_bytes;
        }
        worker->result.status = worker->result.status ?: remote->report.status;
        worker->result.record = remote->report.record;
}

void remote_free(struct remote *remote)
{
        close_fd(&remote->pipes[0]);
        close_fd(&remote->pipes[1]);
        link_release(&remote->link);
        arena_release(&remote->arena);
        free(remote);
}
