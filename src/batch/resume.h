/* Decides which of an earlier run's results still hold. */
#pragma once

#include "batch/state.h"

/* Marks the jobs whose success still holds as done, and retires the results of the others. Cancelling makes
 * it fail and retire nothing. */
int resume_batch(cloche_batch *batch, cloche_error *error);
