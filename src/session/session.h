/* Sessions, as Cloche's own commands need them. */
#pragma once

#include "launch/launch.h"
#include "session/filter.h"
#include "session/transport.h"

struct cloche_session {
        struct transport transport;
        struct filter filter;
        uint64_t request_timeout, grace;
        uint64_t next_id;
        bool has_answered, ended;
        struct buffer line, text; /* of the last request and the last answer */
        cloche_answer answer;
};

DEFINE_SCOPED(cloche_session *, cloche_session_free)

/* The two halves of cloche_session_open. A session whose greeting failed still has its worker's result. */
int session_launch(const cloche_spec *spec, const cloche_secrets *secrets, struct launch_options options,
                   cloche_session **session, cloche_error *error);
int session_greet(cloche_session *session, const char *role, cloche_error *error);

/* As cloche_session_request, for text that may hold a NUL. */
int session_request(cloche_session *session, struct bytes request, const cloche_answer **answer,
                    cloche_error *error);

/* Takes over `request`, and gives the parsed answer. An error answer is a failure. `answer` may be NULL. */
int session_call(cloche_session *session, json_t *request, json_t **answer, cloche_error *error);

/* Keeps the worker's output flowing until `fd` is readable. */
int session_idle(cloche_session *session, int fd, cloche_error *error);

/* Fails with how the worker has ended, and with its status unless that is 0. */
int fail_ended(cloche_worker *worker, cloche_error *error);

/* As json_write, with no more digits than the numbers need to be read back. */
int json_write_shortest(const json_t *value, size_t flags, struct buffer *text, cloche_error *error);
