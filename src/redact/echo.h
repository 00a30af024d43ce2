/* A stream that repeats a long secret, as it was given, in hex or in base64, needs no search: the secret's
 * pieces cover all but the two ends of the stretch that they share. So the tracker sees only those ends, and
 * printing a secret costs the same however much it repeats itself. What is hidden does not change. */
#pragma once

#include "redact/tracker.h"

/* Called at the start of each write, and now and then within it. Returns whether the tracker has moved. */
bool echo_pass_over(struct tracker *tracker, bool last);

/* Between two writes: shows the tracker the end of what it was spared. */
void echo_catch_up(struct tracker *tracker);

/* While the tracker is spared, all before this is hidden. */
uint64_t echo_hidden_end(const struct echo *echo);
