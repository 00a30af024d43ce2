/* One conversation with a worker, from hello to shutdown. */
#include "session/session.h"

#include "launch/worker.h"
#include "session/framing.h"

int json_write_shortest(const json_t *value, size_t flags, struct buffer *text, cloche_error *error)
{
        for (int digits = 15;; digits++) {
                scoped_json json_t *read_back = NULL;

                buffer_drop(text, text->size);
                TRY(json_write(value, flags | JSON_REAL_PRECISION(digits), text, error));
                if (digits == 17)
                        return 0;
                read_back = json_loadb(text->data, text->size, JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL);
                if (json_equal(value, read_back))
                        return 0;
        }
}

/* Takes over `request`. */
static int begin_with_object(cloche_session *session, enum turn turn, json_t *request, cloche_error *error)
{
        scoped_json json_t *owned = request;
        scoped_buffer struct buffer text = { 0 };

        TRY(json_write_shortest(owned, JSON_COMPACT, &text, error));
        return turn_begin(session, turn, buffer_bytes(&text), error);
}

static int begin_with_text(cloche_session *session, enum turn turn, struct bytes request, cloche_error *error)
{
        TRY(request_check(request, error));
        return turn_begin(session, turn, request, error);
}

int session_launch(const cloche_spec *spec, const cloche_secrets *secrets, struct launch_options options,
                   const char *role, cloche_session **launched, cloche_error *error)
{
        scoped(cloche_session_free_pointer) cloche_session *session = malloc(sizeof *session);

        if (!session)
                return fail_memory(error);
        *session = (cloche_session){ .transport = NO_TRANSPORT,
                                     .request_timeout = spec->request_timeout,
                                     .grace = spec->grace };
        if (spec->plain)
                return fail(error,
                            "a worker with \"protocol\": \"none\" cannot hold a session; use cloche run");
        if (role && !is_utf8(bytes_of(role)))
                return fail(error, "the role's name must be UTF-8");
        options.protocol = true;

        /* The caller's spec may serve other launches too. The copy only borrows from it. */
        cloche_spec of_session = *spec;
        of_session.is_session = true;
        TRY(launch(&of_session, secrets, &options, &session->transport.worker, error));

        cloche_worker *worker = session->transport.worker;
        TRY(transport_open(&session->transport, error));
        TRY(filter_start(&session->filter, secrets, &worker->plan->hidden_imports, worker_matcher(worker),
                         error));
        TRY(begin_with_object(
                session, TURN_HELLO,
                json_pack("{ss s[i] ss}", "method", "hello", "protocols", 1, "role", role ? role : "worker"),
                error));
        *launched = take(session);
        return 0;
}

int cloche_session_start(const cloche_spec *spec, const cloche_secrets *secrets, const char *role,
                         cloche_session **session, cloche_error *error)
{
        return session_launch(spec, secrets, (struct launch_options){ 0 }, role, session, error);
}

int cloche_session_send(cloche_session *session, const char *request, size_t size, cloche_error *error)
{
        return begin_with_text(session, TURN_REQUEST, (struct bytes){ request, size }, error);
}

int cloche_session_send_unredacted(cloche_session *session, const char *request, size_t size,
                                   cloche_error *error)
{
        return begin_with_text(session, TURN_UNREDACTED, (struct bytes){ request, size }, error);
}

int cloche_session_shutdown(cloche_session *session, cloche_error *error)
{
        return turn_begin(session, TURN_SHUTDOWN, bytes_of("{\"method\":\"shutdown\"}"), error);
}

int session_wait(cloche_session *session, const cloche_answer **answer, cloche_error *error)
{
        int state;

        while ((state = cloche_session_poll(session, -1, answer, error)) == 0)
                continue;
        return state < 0 ? -1 : 0;
}

int cloche_session_open(const cloche_spec *spec, const cloche_secrets *secrets, const char *role,
                        cloche_session **opened, cloche_error *error)
{
        scoped(cloche_session_free_pointer) cloche_session *session = NULL;

        TRY(cloche_session_start(spec, secrets, role, &session, error));
        TRY(session_wait(session, NULL, error));
        *opened = take(session);
        return 0;
}

int cloche_session_request(cloche_session *session, const char *request, const cloche_answer **answer,
                           cloche_error *error)
{
        TRY(cloche_session_send(session, request, strlen(request), error));
        return session_wait(session, answer, error);
}

int cloche_session_request_unredacted(cloche_session *session, const char *request,
                                      const cloche_answer **answer, cloche_error *error)
{
        TRY(cloche_session_send_unredacted(session, request, strlen(request), error));
        return session_wait(session, answer, error);
}

int session_call(cloche_session *session, json_t *request, json_t **answer, cloche_error *error)
{
        TRY(begin_with_object(session, TURN_REQUEST, request, error));
        TRY(session_wait(session, NULL, error));
        return turn_read_answer(session, answer, error);
}

int cloche_session_close(cloche_session *session, cloche_error *error)
{
        TRY(cloche_session_shutdown(session, error));
        return session_wait(session, NULL, error);
}

int cloche_session_fd(const cloche_session *session)
{
        return session->transport.events.epoll;
}

cloche_worker *cloche_session_worker(const cloche_session *session)
{
        return session->transport.worker;
}

void cloche_session_free(cloche_session *session)
{
        if (!session)
                return;
        transport_release(&session->transport);
        buffer_release(&session->line);
        buffer_release(&session->text);
        filter_release(&session->filter);
        free(session);
}
