/* What runs beside every worker: PID 1 in a sandbox, a subreaper in the trusted profile. */
#pragma once

#include "supervisor/channel.h"
#include "supervisor/job.h"

/* For a process that has just been started to be a keeper or a supervisor: its own session, so that a signal
 * to the caller's process group does not stop the clearing up; no signal but KILL; no core dump and no
 * tracing. */
int detach_from_caller(cloche_error *error);

/* Starts the worker, sees it to its end and reports. The descriptors are in their places, and in a sandbox
 * `confine` has been called. */
_Noreturn void supervise(struct job *job);

/* Gives up every capability for good, and installs the seccomp filter. */
int confine(const struct job *job, cloche_error *error);
