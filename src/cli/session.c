#include "cli/cli.h"

#include <poll.h>

#include "base/limit.h"
#include "cli/signals.h"
#include "spec/hook.h"

enum {
        READ_SIZE = 64 * 1024,
};

struct conversation {
        cloche_session *session;
        struct buffer input;
        size_t line_number;
};

static void conversation_release(struct conversation *conversation)
{
        /* From here on nothing may come between the worker's status and the exit. */
        if (conversation->session)
                signals_hold();
        cloche_session_free(conversation->session);
        buffer_release(&conversation->input);
}

/* Waits for the end of the turn, if one is under way, and stops whenever the worker does. */
static int finish_turn(cloche_session *session, const cloche_answer **answer, cloche_error *error)
{
        int state;

        do {
                state = cloche_session_poll(session, -1, answer, error);
                signals_follow_stop(cloche_session_worker(session));
        } while (state == 0);
        return state < 0 ? -1 : 0;
}

/* Keeps the worker's output flowing meanwhile. */
static int await_input(cloche_session *session, cloche_error *error)
{
        struct pollfd events[] = { { .fd = cloche_session_fd(session), .events = POLLIN },
                                   { .fd = STDIN_FILENO, .events = POLLIN } };

        do {
                if (TEMP_FAILURE_RETRY(poll(events, COUNT(events), -1)) < 0)
                        return fail_errno(error, "cannot wait for requests");
                if (events[0].revents)
                        TRY(finish_turn(session, NULL, error));
        } while (!events[1].revents);
        return 0;
}

static int shut_down(cloche_session *session, cloche_error *error)
{
        TRY(cloche_session_shutdown(session, error));
        return finish_turn(session, NULL, error);
}

static int relay_line(struct conversation *conversation, struct bytes line, cloche_error *error)
{
        const cloche_answer *answer;

        conversation->line_number++;
        if (!bytes_trim(without_bom(line)).size)
                return 0;
        if (cloche_session_send(conversation->session, line.data, line.size, error) < 0 ||
            finish_turn(conversation->session, &answer, error) < 0)
                return fail_within(error, "line %zu", conversation->line_number);
        return print_line(answer->json, error);
}

static int relay_whole_lines(struct conversation *conversation, cloche_error *error)
{
        struct buffer *input = &conversation->input;
        const char *start = input->data, *end;

        for (; (end = memchr(start, '\n', (size_t)(input->data + input->size - start))); start = end + 1)
                TRY(relay_line(conversation, (struct bytes){ start, (size_t)(end - start) }, error));
        buffer_drop(input, (size_t)(start - input->data));
        if (input->size > CLOCHE_LONGEST_LINE)
                return fail(error, "line %zu is above the limit of 1 MiB; pass large data in files",
                            conversation->line_number + 1);
        return 0;
}

static int relay_input(struct conversation *conversation, cloche_error *error)
{
        for (;;) {
                char *room = buffer_reserve(&conversation->input, READ_SIZE);

                if (!room)
                        return fail_memory(error);
                TRY(await_input(conversation->session, error));
                ssize_t size = read(STDIN_FILENO, room, READ_SIZE);
                if (size == 0)
                        return relay_line(conversation, buffer_bytes(&conversation->input), error);
                if (size < 0 && errno != EINTR && errno != EAGAIN)
                        return fail_errno(error, "cannot read the requests");
                buffer_commit(&conversation->input, size < 0 ? 0 : (size_t)size);
                TRY(relay_whole_lines(conversation, error));
        }
}

static int converse(struct conversation *conversation, cloche_error *error)
{
        cloche_session *session = conversation->session;
        cloche_worker *worker = cloche_session_worker(session);

        signals_forward_to(worker);
        TRY(finish_turn(session, NULL, error));
        if (relay_input(conversation, error) < 0) {
                /* A worker that is not at fault ends in order. */
                shut_down(session, NULL);
                return -1;
        }
        TRY(shut_down(session, error));

        const cloche_result *result = cloche_worker_result(worker);
        if (result->reason != CLOCHE_LIMIT)
                return result->status;
        error_set_limit(error, result->limit);
        error->status = result->status ?: error->status;
        return -1;
}

static int run(const struct invocation *invocation, cloche_error *error)
{
        scoped(cloche_secrets_free_pointer) cloche_secrets *secrets = NULL;
        scoped(cloche_spec_free_pointer) cloche_spec *spec = NULL;
        scoped(conversation_release) struct conversation conversation = { 0 };

        TRY(invocation_secrets(invocation, &secrets, error));
        TRY(invocation_spec(invocation, secrets, &spec, error));
        TRY(cloche_spec_connect(spec, CLOCHE_STDOUT, STDERR_FILENO, error));
        TRY(cloche_spec_connect(spec, CLOCHE_STDERR, STDERR_FILENO, error));
        spec_allow_fork(spec, invocation->process_text, signals_hold);
        TRY(cloche_session_start(spec, secrets, invocation_value(invocation, "role"), &conversation.session,
                                 error));
        return converse(&conversation, error);
}

static const cloche_option own_options[] = {
        { .name = "role", .value = "NAME", .help = "the role that hello names (default worker)" },
        { 0 },
};

const struct cli_command command_session = {
        .name = "session",
        .usage = "[OPTIONS] [--] PROGRAM [ARG...]",
        .summary = "send requests to a protocol worker and print its answers",
        .groups = CLOCHE_GROUPS_OF_RUN | CLOCHE_GROUP_SESSION,
        .options = own_options,
        .takes_program = true,
        .run = run,
};
