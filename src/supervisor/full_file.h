/* The trace that --file-size leaves: the kernel cuts the write that would pass it exactly at the limit. */
#pragma once

#include "supervisor/protocol.h"

/* Whether a file of that size, changed since then, lies where the worker can write. Gives up in a huge tree.
 */
bool find_full_file(const struct supervisor_order *order, uint64_t since);

/* The same, with so much of the supervisor's processor time to spend. */
bool find_full_file_within(const struct supervisor_order *order, uint64_t since, uint64_t patience);
