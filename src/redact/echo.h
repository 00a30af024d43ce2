/* A short cut for a stream that prints a long secret, as it was given, in hex or in base64. Such a stretch is
 * an "echo". The secret's pieces cover all of it except its two ends, so a plain comparison replaces the
 * search and the tracker sees only those ends. Printing a secret then costs the same however much it repeats
 * itself. What is hidden does not change. */
#pragma once

#include "redact/tracker.h"

/* Notices an echo, which it can do only while the tracker is well inside a piece. */
void echo_seek(struct tracker *tracker);

/* Called at the start of each write, and now and then within it. Returns whether the tracker has moved. */
bool echo_pass_over(struct tracker *tracker, bool last);

/* Between two writes: shows the tracker the end of the echo that it has skipped. */
void echo_catch_up(struct tracker *tracker);

/* While the tracker skips an echo, all before this position is hidden. */
uint64_t echo_hidden_end(const struct echo *echo);
