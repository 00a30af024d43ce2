/* What runs beside the workers: PID 1 in a sandbox, a subreaper in the trusted profile. */
#pragma once

#include "supervisor/protocol.h"

/* Prepares a process that has just been started as a keeper or a supervisor. It gets a session of its own, so
 * that a signal to the caller's process group does not stop the clearing up. It blocks all signals, and can
 * be neither dumped nor traced. */
int detach_from_caller(cloche_error *error);

/* Puts /dev/null on 0 to 2, and closes every other descriptor but those that `describe` names. */
int keep_descriptors(wire_description describe, void *object, cloche_error *error);

/* Runs the order's commands to their ends and reports. `prepare_inheritance` has been called, and in a
 * sandbox the steps of confine.h too. */
void supervise(struct supervisor_order *order);

/* Ends a process that has supervised. */
_Noreturn void supervisor_exit(const struct supervisor_order *order);
