/* A session, one turn at a time: from a request to its answer, or to the worker's end. Nothing here blocks
 * unless it is given a time-out. */
#pragma once

#include "session/filter.h"
#include "session/transport.h"

enum turn {
        TURN_HELLO,
        TURN_REQUEST,
        TURN_UNREDACTED,
        TURN_SHUTDOWN,
};

enum session_stage {
        SESSION_IDLE,
        SESSION_ASKING,
        SESSION_LEAVING,   /* after shutdown, the worker has its grace period to exit */
        SESSION_CUT_OFF,   /* it has closed a descriptor, perhaps only on its way out */
        SESSION_ABANDONED, /* it was cancelled for `failure` */
        SESSION_OVER,
};

struct cloche_session {
        struct transport transport;
        struct filter filter;
        uint64_t request_timeout, grace;

        enum session_stage stage;
        enum turn turn;
        const char *awaited; /* for messages */
        uint64_t next_id;
        char id[24];
        bool has_answered;
        struct buffer line, text; /* of the last request and the last answer */
        cloche_answer answer;
        cloche_error failure; /* if it has a status */
};

/* Sends nothing if it fails. */
int turn_begin(cloche_session *session, enum turn turn, struct bytes request, cloche_error *error);

/* Parses the last answer. An error answer is a failure. `answer` may be NULL. */
int turn_read_answer(const cloche_session *session, json_t **answer, cloche_error *error);

/* Fails with how the worker has ended, and with its status unless that is 0. */
int fail_ended(cloche_worker *worker, cloche_error *error);
