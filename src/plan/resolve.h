/* Making a plan. Release it whether or not that succeeds. */
#pragma once

#include "plan/planner.h"

/* Every refusal that needs no secret's value happens here. The plan keeps no reference to the spec or the
 * premises. */
int plan_resolve(const cloche_spec *spec, const struct premises *premises, struct plan *plan,
                 cloche_error *error);

/* The first of those refusals, which do not need the image. */
int plan_check_settings(const cloche_spec *spec, const struct premises *premises, cloche_error *error);

/* For a command in the lasting sandbox that `sandbox` is the plan of, which must outlive it. */
int plan_command(const struct plan *sandbox, const cloche_spec *command, struct plan *plan,
                 cloche_error *error);

/* Its first step, which needs no sandbox. */
int check_command_settings(const cloche_spec *command, cloche_error *error);
