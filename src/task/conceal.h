/* What a role must not reach. */
#pragma once

#include "task/state.h"

/* Masks `path`, outside the role's identity. */
void role_hide(struct role *role, const char *path);

/* Keeps a role from writing to the data and from reading the receipt, whose parameters may give answers away.
 */
int guard_dataset(struct role *role, const char *data, cloche_error *error);

/* Masks the evaluator's files in the implementation's view, but never the whole of `data`, nor `result`. */
int conceal_evaluator(const struct role *evaluator, struct role *implementation, const char *data,
                      const char *result, cloche_error *error);

/* Masks the env files of `owner`, which give it something secret, in the view of a role that does not name
 * them. */
void conceal_env_files(const struct role *owner, struct role *other);
