/* Making a plan. Release it whether or not that succeeds. */
#pragma once

#include "plan/planner.h"

/* Every refusal that needs no secret's value happens here. The plan keeps no reference to the spec or the
 * premises. */
int plan_resolve(const cloche_spec *spec, const struct premises *premises, struct plan *plan,
                 cloche_error *error);

/* Makes only the checks of plan_resolve that do not need the image. */
int plan_check_settings(const cloche_spec *spec, const struct premises *premises, cloche_error *error);

/* Plans a command in a lasting sandbox. `sandbox` is the sandbox's plan, and must outlive the command's. */
int plan_command(const struct plan *sandbox, const cloche_spec *command, struct plan *plan,
                 cloche_error *error);

/* Makes only the checks of plan_command that do not need the sandbox. */
int check_command_settings(const cloche_spec *command, cloche_error *error);
