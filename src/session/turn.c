#include "session/turn.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/limit.h"
#include "session/framing.h"

/* For hello and shutdown, unless the launch sets a time-out for all requests. */
#define GREETING_TIMEOUT (30 * SECOND)
/* A worker that exits closes its descriptors before its status arrives. */
#define EXIT_PAUSE SECOND

int fail_ended(cloche_worker *worker, cloche_error *error)
{
        TRY(cloche_wait(worker, error));

        const cloche_result *result = cloche_worker_result(worker);
        if (result->reason == CLOCHE_TIMEOUT)
                error_set(error, 0, "the worker was ended at its --timeout");
        else if (result->reason == CLOCHE_LIMIT)
                error_set_limit(error, result->limit);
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

int turn_read_answer(const cloche_session *session, json_t **answer, cloche_error *error)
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

/* `failure` says why. */
static void abandon(cloche_session *session)
{
        session->stage = SESSION_ABANDONED;
        transport_hang_up(&session->transport);
        transport_set_timeout(&session->transport, 0, NULL);
        cloche_cancel(session->transport.worker);
}

int turn_begin(cloche_session *session, enum turn turn, struct bytes request, cloche_error *error)
{
        const bool is_greeting = turn == TURN_HELLO || turn == TURN_SHUTDOWN;

        if (session->stage == SESSION_OVER)
                return fail(error, "the session has ended; open a new one");
        if (session->stage != SESSION_IDLE)
                return fail(error, "a turn is under way; poll the session until that has ended");
        snprintf(session->id, sizeof session->id, "%" PRIu64, session->next_id);
        buffer_drop(&session->line, session->line.size);
        TRY(request_frame(request, session->id, &session->line, error));
        TRY(transport_set_timeout(&session->transport,
                                  session->request_timeout
                                          ?: is_greeting ? GREETING_TIMEOUT
                                                         : 0,
                                  error));

        session->next_id++;
        session->turn = turn;
        session->stage = SESSION_ASKING;
        session->awaited = turn == TURN_HELLO      ? "answer to hello"
                           : turn == TURN_SHUTDOWN ? "answer to shutdown"
                                                   : "answer";
        /* Part of the request may be on its way, so a failure ends the session. */
        if (transport_send(&session->transport, buffer_bytes(&session->line), &session->failure) < 0)
                abandon(session);
        return 0;
}

/* These return -1 to abandon the session. */

static int enter(cloche_session *session, enum session_stage stage, uint64_t timeout, cloche_error *error)
{
        session->stage = stage;
        return transport_set_timeout(&session->transport, timeout, error);
}

static int await_exit(cloche_session *session, cloche_error *error)
{
        transport_end_requests(&session->transport);
        return enter(session, SESSION_LEAVING, MAX(session->grace, EXIT_PAUSE), error);
}

static int check_hello(const cloche_session *session, cloche_error *error)
{
        scoped_json json_t *answer = NULL;

        TRY(turn_read_answer(session, &answer, error));
        if (json_number_value(json_object_get(answer, "protocol")) != 1)
                return fail_as(error, CLOCHE_ERROR_PROTOCOL,
                               "the worker's answer to hello lacks \"protocol\": 1");
        return 0;
}

static int on_answer(cloche_session *session, cloche_error *error)
{
        struct buffer *received = &session->transport.received;

        session->has_answered = true;
        buffer_drop(&session->text, session->text.size);
        TRY(answer_accept(&session->filter, session->turn == TURN_UNREDACTED,
                          (struct bytes){ received->data, received->size - 1 }, session->id,
                          &session->answer.ok, &session->text, error));
        buffer_drop(received, received->size);
        session->answer.json = session->text.data;
        session->answer.size = session->text.size;
        if (session->turn == TURN_SHUTDOWN)
                return await_exit(session, error);
        if (session->turn == TURN_HELLO)
                TRY(check_hello(session, error));
        session->awaited = "further request can be sent";
        return enter(session, SESSION_IDLE, 0, error);
}

static int on_closed(cloche_session *session, cloche_error *error)
{
        struct transport *transport = &session->transport;

        /* Whether it answers does not matter: a worker that knows no shutdown sees its requests end. */
        if (session->stage == SESSION_ASKING && session->turn == TURN_SHUTDOWN && !transport->received.size)
                return await_exit(session, error);
        if (!transport->is_hung_up) {
                transport_hang_up(transport);
                return session->stage == SESSION_LEAVING ? 0
                                                         : enter(session, SESSION_CUT_OFF, EXIT_PAUSE, error);
        }
        TRY(cloche_wait(transport->worker, error));
        if (session->stage == SESSION_LEAVING)
                return enter(session, SESSION_OVER, 0, error);
        fail_ended(transport->worker, error);
        return fail_within(error, "no %s", session->awaited);
}

static int on_late(cloche_session *session, cloche_error *error)
{
        /* The worker is gone already, and its result only waits for the reader of its output. */
        if (session->stage != SESSION_ASKING && !cloche_signal(session->transport.worker, 0))
                return transport_set_timeout(&session->transport, 0, error);
        if (session->stage == SESSION_CUT_OFF)
                return fail_as(error, CLOCHE_ERROR_PROTOCOL,
                               "no %s: the worker closed descriptor 3 or 4; it must keep both open",
                               session->awaited);
        if (session->stage == SESSION_LEAVING)
                return fail_as(
                        error, CLOCHE_ERROR_TIMEOUT,
                        "the worker did not exit after shutdown; make it, or allow it a longer --grace");
        return fail_as(error, CLOCHE_ERROR_TIMEOUT,
                       "no %s in time; the worker must flush each line, or needs a longer --request-timeout",
                       session->awaited);
}

static int on_state(cloche_session *session, enum transport_state state, cloche_error *error)
{
        switch (state) {
        case TRANSPORT_PENDING:
                return 0;
        case TRANSPORT_ANSWERED:
                return on_answer(session, error);
        case TRANSPORT_CLOSED:
                return on_closed(session, error);
        case TRANSPORT_LATE:
                return on_late(session, error);
        case TRANSPORT_OVERLONG:
                return fail_framing(&session->filter, "its answer is above the limit of 1 MiB; use a file",
                                    error);
        case TRANSPORT_UNASKED:
                return fail_framing(&session->filter, "it answered twice, or without having read a request",
                                    error);
        default:
                return -1;
        }
}

/* Returns whether something has changed, so that the next step may find more without an event. */
static bool step(cloche_session *session, int timeout_ms)
{
        cloche_error failure;
        const enum transport_state state = transport_step(&session->transport, timeout_ms, &failure);

        if (session->stage == SESSION_ABANDONED) {
                if (state != TRANSPORT_PENDING)
                        session->stage = SESSION_OVER;
        } else if (on_state(session, state, &failure) < 0) {
                session->failure = failure;
                abandon(session);
        }
        return state != TRANSPORT_PENDING;
}

int cloche_session_poll(cloche_session *session, int timeout_ms, const cloche_answer **answer,
                        cloche_error *error)
{
        const uint64_t deadline = deadline_after(timeout_ms);
        const bool is_request = session->stage == SESSION_ASKING && session->turn != TURN_HELLO;

        if (answer)
                *answer = NULL;
        while (session->stage != SESSION_OVER) {
                const bool changed =
                        step(session, session->stage == SESSION_IDLE ? 0 : milliseconds_until(deadline));

                if (session->stage == SESSION_IDLE) {
                        if (answer && is_request)
                                *answer = &session->answer;
                        return 1;
                }
                if (!changed && (session->transport.worker_stopped || milliseconds_until(deadline) == 0))
                        return 0;
        }
        return session->failure.status ? fail_with(error, &session->failure) : 1;
}
