/* Where a plan meets its secrets: the last refusals, and the parts of an order that hold values. */
#pragma once

#include "plan/plan.h"
#include "supervisor/protocol.h"

/* With `shared`, there may be secrets that the plan does not declare. */
int check_secrets(const struct plan *plan, const cloche_secrets *secrets, bool shared, cloche_error *error);

struct matcher_sources secrets_to_hide(const struct plan *plan, const cloche_secrets *secrets);
void redact_error(const struct matcher *matcher, cloche_error *error);

/* What a worker with this private directory finds in a variable that holds no secret. */
const char *variable_value(const struct plan *plan, const struct variable *variable,
                           const char *private_directory, struct arena *arena);

/* Both put their copies of the values in `arena`. The environment is left without its final NULL. */
void write_secret_files(const struct plan *plan, const cloche_secrets *secrets, struct arena *arena,
                        struct supervisor_order *order);
void write_environment(const struct plan *plan, const cloche_secrets *secrets, const char *private_directory,
                       struct arena *arena, string_list *environment);
