/* A short piece of work, shared among the processors. */
#pragma once

#include <stddef.h>

/* Calls `work` on this thread and on up to `most_helpers` others, and returns when all have. Any number may
 * start, so each call must take from `context` until nothing is left. */
void run_in_parallel(void *(*work)(void *context), void *context, size_t most_helpers);
