/* Sessions, as Cloche's own commands need them. */
#pragma once

#include "launch/launch.h"
#include "session/turn.h"

/* cloche_session_start, with options. */
int session_launch(const cloche_spec *spec, const cloche_secrets *secrets, struct launch_options options,
                   const char *role, cloche_session **session, cloche_error *error);

/* Polls until the turn has ended. */
int session_wait(cloche_session *session, const cloche_answer **answer, cloche_error *error);

/* Takes over `request`, and gives the parsed answer. An error answer is a failure. `answer` may be NULL. */
int session_call(cloche_session *session, json_t *request, json_t **answer, cloche_error *error);

/* As json_write, with no more digits than the numbers need to be read back. */
int json_write_shortest(const json_t *value, size_t flags, struct buffer *text, cloche_error *error);
