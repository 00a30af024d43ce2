/* One worker in its role, whether it speaks the protocol or is plain. */
#pragma once

#include "task/state.h"

/* Tells the roles where the two directories are, makes every refusal of every role, and builds the filter. */
int roles_prepare(cloche_task *task, const char *dataset, const char *result, cloche_error *error);

/* Refuses parameters, which may be NULL, that hold a secret or a URL with a password. */
int check_parameters(json_t *parameters, const cloche_secrets *secrets, cloche_error *error);

/* Shows `path`, which its identity knows only by the placeholder. */
void role_grant(struct role *role, const char *path, const char *placeholder, bool writable);

/* Lets a role that runs as another user of the host fill `path`. */
int role_own(const struct role *role, const char *path, cloche_error *error);

/* Hands the parameters to a plain worker. */
int role_pass_parameters(const cloche_task *task, struct role *role, cloche_error *error);

/* Launches it and, unless it is plain, greets it. */
int role_start(cloche_task *task, struct role *role, cloche_error *error);

/* As session_call; does nothing for a plain worker. */
int role_call(struct role *role, json_t *request, json_t **answer, cloche_error *error);

/* Waits for its end, which must be a success. */
int role_finish(struct role *role, cloche_error *error);

/* Ends it if it still runs. */
void role_stop(struct role *role);

/* Borrowed; JSON's null if it has not run. */
json_t *role_record(const struct role *role);
