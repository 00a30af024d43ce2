/* One conversation with a worker, from hello to shutdown. */
#include "session/session.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "launch/worker.h"
#include "session/framing.h"

/* For hello and shutdown, unless the launch sets a time-out for all requests. */
#define GREETING_TIMEOUT (30 * SECOND)
/* A worker that exits closes its descriptors before its status arrives. */
#define EXIT_PAUSE SECOND

int json_write_shortest(const json_t *value, size_t flags, struct buffer *text, cloche_error *error)
{
        for (int digits = 15;; digits++) {
                scoped_json json_t *read_back = NULL;

                buffer_drop(text, text->size);
                TRY(json_write(value, flags | JSON_REAL_PRECISION(digits), text, error));
                if (digits == 17)
                        return 0;
                read_back = json_loadb(text->data, text->size, JSON_ALLOW_NUL, NULL);
                if (json_equal(value, read_back))
                        return 0;
        }
}

int fail_ended(cloche_worker *worker, cloche_error *error)
{
        TRY(cloche_wait(worker, error));

        const cloche_result *result = cloche_worker_result(worker);
        if (result->reason == CLOCHE_TIMEOUT)
                error_set(error, 0, "the worker was ended at its --timeout");
        else if (result->reason == CLOCHE_LIMIT)
                error_set(error, 0, "the worker was ended at its --%s limit", result->limit);
        else if (result->reason == CLOCHE_CANCELLED)
                error_set(error, 0, "the worker was cancelled");
        else if (result->signal)
                error_set(error, 0, "the worker was killed by signal %d", result->signal);
        else
                error_set(error, 0, "the worker exited with status %d", result->exit_code);
        error_classify(error, result->reason == CLOCHE_TIMEOUT     ? CLOCHE_ERROR_TIMEOUT
                              : result->reason == CLOCHE_CANCELLED ? CLOCHE_ERROR_CANCELLED
                                                                   : CLOCHE_ERROR_WORKER);
        if (error && result->status)
                error->status = result->status;
        return -1;
}

static int fail_closed(cloche_session *session, const char *awaited, cloche_error *error)
{
        if (!transport_await_end(&session->transport, clock_now() + EXIT_PAUSE))
                return fail_as(error, CLOCHE_ERROR_PROTOCOL,
                               "no %s: the worker closed descriptor 3 or 4; it must keep both open", awaited);
        TRY(cloche_wait(session->transport.worker, error));
        fail_ended(session->transport.worker, error);
        return fail_within(error, "no %s", awaited);
}

/* Always fails, and returns when the worker has ended. */
static int abandon(cloche_session *session, enum transport_state state, const char *awaited,
                   cloche_error *error)
{
        if (state == TRANSPORT_CLOSED)
                fail_closed(session, awaited, error);
        if (state == TRANSPORT_OVERLONG)
                fail_framing(&session->filter, "its answer is above the limit of 1 MiB; use a file", error);
        if (state == TRANSPORT_UNASKED)
                fail_framing(&session->filter, "it answered twice, or without having read a request", error);
        if (state == TRANSPORT_LATE) {
                error_set(error, 0, "no %s in time; the worker must flush each line, or needs a longer %s",
                          awaited, "--request-timeout");
                error_classify(error, CLOCHE_ERROR_TIMEOUT);
        }
        session->ended = true;
        cloche_cancel(session->transport.worker);
        transport_await_end(&session->transport, NEVER);
        return -1;
}

static int check_usable(const cloche_session *session, cloche_error *error)
{
        return session->ended ? fail(error, "the session has ended; open a new one") : 0;
}

struct exchange {
        struct bytes request;
        const char *awaited; /* for messages */
        uint64_t default_timeout;
        bool raw;
        bool may_exit; /* instead of answering */
};

static int exchange(cloche_session *session, struct exchange step, cloche_error *error)
{
        uint64_t timeout = session->request_timeout ?: step.default_timeout;
        struct transport *transport = &session->transport;
        char id[24];

        TRY(check_usable(session, error));
        snprintf(id, sizeof id, "%" PRIu64, session->next_id);
        buffer_drop(&session->line, session->line.size);
        TRY(request_frame(step.request, id, &session->line, error));
        session->next_id++;

        enum transport_state state = transport_exchange(transport, buffer_bytes(&session->line),
                                                        timeout ? clock_now() + timeout : NEVER, error);
        if (state == TRANSPORT_CLOSED && step.may_exit && !transport->received.size)
                return 0;
        if (state != TRANSPORT_READY)
                return abandon(session, state, step.awaited, error);

        session->has_answered = true;
        buffer_drop(&session->text, session->text.size);
        if (answer_accept(&session->filter, step.raw,
                          (struct bytes){ transport->received.data, transport->received.size - 1 }, id,
                          &session->answer.ok, &session->text, error) < 0)
                return abandon(session, TRANSPORT_FAILED, step.awaited, error);
        session->answer.json = session->text.data;
        session->answer.size = session->text.size;
        return 0;
}

static int ask(cloche_session *session, struct bytes request, bool raw, const cloche_answer **answer,
               cloche_error *error)
{
        TRY(request_check(request, error));
        TRY(exchange(session, (struct exchange){ request, "answer", .raw = raw }, error));
        *answer = &session->answer;
        return 0;
}

int session_request(cloche_session *session, struct bytes request, const cloche_answer **answer,
                    cloche_error *error)
{
        return ask(session, request, false, answer, error);
}

int cloche_session_request(cloche_session *session, const char *request, const cloche_answer **answer,
                           cloche_error *error)
{
        return ask(session, bytes_of(request), false, answer, error);
}

int cloche_session_request_unredacted(cloche_session *session, const char *request,
                                      const cloche_answer **answer, cloche_error *error)
{
        return ask(session, bytes_of(request), true, answer, error);
}

static int read_answer(const cloche_session *session, json_t **answer, cloche_error *error)
{
        scoped_json json_t *object = NULL;

        TRY(filter_parse(&NO_FILTER, buffer_bytes(&session->text), "the answer", &object, error));
        const json_t *problem = json_object_get(object, "error");
        if (!session->answer.ok)
                return fail_as(error, CLOCHE_ERROR_WORKER, "the worker answered with the error %.80s: %.400s",
                               json_string_value(json_object_get(problem, "code")),
                               json_string_value(json_object_get(problem, "message")));
        if (answer)
                *answer = take(object);
        return 0;
}

static int call(cloche_session *session, json_t *request, struct exchange step, json_t **answer,
                cloche_error *error)
{
        scoped_json json_t *owned = request;
        scoped_buffer struct buffer text = { 0 };

        TRY(json_write_shortest(owned, JSON_COMPACT, &text, error));
        step.request = buffer_bytes(&text);
        TRY(exchange(session, step, error));
        return read_answer(session, answer, error);
}

int session_call(cloche_session *session, json_t *request, json_t **answer, cloche_error *error)
{
        return call(session, request, (struct exchange){ .awaited = "answer" }, answer, error);
}

int session_idle(cloche_session *session, int fd, cloche_error *error)
{
        enum transport_state state = transport_idle(&session->transport, fd, NEVER, error);

        return state == TRANSPORT_READY ? 0 : abandon(session, state, "further request can be sent", error);
}

int session_launch(const cloche_spec *spec, const cloche_secrets *secrets, struct launch_options options,
                   cloche_session **launched, cloche_error *error)
{
        scoped(cloche_session_free_pointer) cloche_session *session = malloc(sizeof *session);

        if (!session)
                return fail_memory(error);
        *session = (cloche_session){ .transport = { .requests = -1, .answers = -1 },
                                     .request_timeout = spec->request_timeout,
                                     .grace = spec->grace };
        if (spec->plain)
                return fail(error,
                            "a worker with \"protocol\": \"none\" cannot hold a session; use cloche run");
        options.protocol = true;

        /* The caller's spec may serve other launches too. The copy only borrows from it. */
        cloche_spec of_session = *spec;
        of_session.is_session = true;
        TRY(launch(&of_session, secrets, &options, &session->transport.worker, error));

        cloche_worker *worker = session->transport.worker;
        worker_take_protocol(worker, &session->transport.requests, &session->transport.answers);
        TRY(filter_start(&session->filter, secrets, &worker->plan->hidden_imports, worker_matcher(worker),
                         error));
        *launched = take(session);
        return 0;
}

static int say_hello(cloche_session *session, const char *role, cloche_error *error)
{
        scoped_json json_t *answer = NULL;

        if (!is_utf8(bytes_of(role)))
                return fail(error, "the role's name must be UTF-8");
        TRY(call(session, json_pack("{sss[i]ss}", "method", "hello", "protocols", 1, "role", role),
                 (struct exchange){ .awaited = "answer to hello", .default_timeout = GREETING_TIMEOUT },
                 &answer, error));
        if (json_number_value(json_object_get(answer, "protocol")) != 1)
                return fail_as(error, CLOCHE_ERROR_PROTOCOL,
                               "the worker's answer to hello lacks \"protocol\": 1");
        return 0;
}

int session_greet(cloche_session *session, const char *role, cloche_error *error)
{
        return say_hello(session, role ? role : "worker", error) < 0
                       ? abandon(session, TRANSPORT_FAILED, NULL, error)
                       : 0;
}

int cloche_session_open(const cloche_spec *spec, const cloche_secrets *secrets, const char *role,
                        cloche_session **opened, cloche_error *error)
{
        scoped(cloche_session_free_pointer) cloche_session *session = NULL;

        TRY(session_launch(spec, secrets, (struct launch_options){ 0 }, &session, error));
        TRY(session_greet(session, role, error));
        *opened = take(session);
        return 0;
}

static int await_exit(cloche_session *session, cloche_error *error)
{
        uint64_t deadline = clock_now() + (session->grace > EXIT_PAUSE ? session->grace : EXIT_PAUSE);

        close_fd(&session->transport.requests);
        enum transport_state state = transport_idle(&session->transport, -1, deadline, error);
        if (state == TRANSPORT_FAILED || state == TRANSPORT_UNASKED)
                return abandon(session, state, NULL, error);
        if (transport_await_end(&session->transport, deadline))
                return cloche_wait(session->transport.worker, error);
        error_set(error, 0, "the worker did not exit after shutdown; make it, or allow it a longer --grace");
        error_classify(error, CLOCHE_ERROR_TIMEOUT);
        return abandon(session, TRANSPORT_FAILED, NULL, error);
}

int cloche_session_close(cloche_session *session, cloche_error *error)
{
        /* What it answers does not matter: a worker that knows no shutdown sees its requests end. */
        TRY(exchange(session,
                     (struct exchange){ bytes_of("{\"method\":\"shutdown\"}"), "answer to shutdown",
                                        GREETING_TIMEOUT, .may_exit = true },
                     error));
        session->ended = true;
        return await_exit(session, error);
}

cloche_worker *cloche_session_worker(const cloche_session *session)
{
        return session->transport.worker;
}

void cloche_session_free(cloche_session *session)
{
        if (!session)
                return;
        cloche_worker_free(session->transport.worker);
        close_fd(&session->transport.requests);
        widening_end(&session->transport.widening, -1, -1);
        close_fd(&session->transport.answers);
        buffer_release(&session->transport.received);
        buffer_release(&session->line);
        buffer_release(&session->text);
        filter_release(&session->filter);
        free(session);
}
