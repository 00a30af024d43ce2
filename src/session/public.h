/* The public calls for sessions, datasets and attempts. */
#pragma once

#include "cloche.h"

#pragma GCC visibility push(default)

/* Sessions: requests to a worker, and its answers */

typedef struct cloche_session cloche_session;

/* Owned by its session, until the next call on that. Later versions add fields at the end only. */
typedef struct cloche_answer {
        bool ok;          /* false for the worker's error answer, which leaves the session usable */
        const char *json; /* the whole object on one line, followed by a NUL */
        size_t size;
} cloche_answer;

/* Starts the worker as cloche_spawn does, and exchanges `hello` with it. `role` is NULL for "worker". */
int cloche_session_open(const cloche_spec *spec, const cloche_secrets *secrets, const char *role,
                        cloche_session **session, cloche_error *error);

/* Kills what still runs, as cloche_worker_free does. */
void cloche_session_free(cloche_session *session);

/* Sends a JSON object that has a `method` and no `id`, and waits for the answer, which is redacted. A
 * malformed request is not sent. After any other failure the worker has ended and has a result. */
int cloche_session_request(cloche_session *session, const char *request, const cloche_answer **answer,
                           cloche_error *error);

/* The same, but the answer is as the worker wrote it, with any secret in it. */
int cloche_session_request_unredacted(cloche_session *session, const char *request,
                                      const cloche_answer **answer, cloche_error *error);

/* Sends `shutdown` and waits for the worker's end. Its exit status is in its result. */
int cloche_session_close(cloche_session *session, cloche_error *error);

/* Owned by the session: for its environment and result, to cancel it, and to poll it between requests. */
cloche_worker *cloche_session_worker(const cloche_session *session);

/* Tasks: workers in their roles, and a folder with the proof of what ran */

typedef struct cloche_task cloche_task;

/* As `cloche dataset` and `cloche attempt`. NULL when memory runs out. */
cloche_task *cloche_dataset_new(void);
cloche_task *cloche_attempt_new(void);
void cloche_task_free(cloche_task *task);

/* Applies one of the command's own options, named without its dashes: ("evaluator", "score.json"),
 * ("params", "{}"), ("out", "first"). */
int cloche_task_set(cloche_task *task, const char *option, const char *value, cloche_error *error);

/* The spec of a role, owned by the task, to fill or amend. NULL if the task has no such role. */
cloche_spec *cloche_task_spec(cloche_task *task, const char *role);

/* Runs the roles, each with the secrets that it declares. A task runs once. */
int cloche_task_run(cloche_task *task, const cloche_secrets *secrets, cloche_error *error);

/* Makes cloche_task_run fail and leave no folder. Safe from any thread or signal handler. */
void cloche_task_cancel(cloche_task *task);

/* The receipt or the attempt record as JSON, owned by the task; NULL unless its folder has appeared. */
const char *cloche_task_document(const cloche_task *task);

#pragma GCC visibility pop
