/* Tells whether a worker ran into --file-size. The kernel cuts a write exactly at the limit, so it leaves a
 * file of that size. */
#pragma once

#include "supervisor/protocol.h"

/* Whether such a file, changed after `since`, lies where the worker can write. Gives up in a huge tree. */
bool find_full_file(const struct supervisor_order *order, uint64_t since);

/* The same, but gives up after `patience` nanoseconds of the supervisor's processor time. */
bool find_full_file_within(const struct supervisor_order *order, uint64_t since, uint64_t patience);
