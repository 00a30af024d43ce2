/* What a submitter that was killed has left behind. */
#pragma once

#include "batch/state.h"

/* Ends its chunks, and adds what they finished to the results. */
int recover_slurm_runs(cloche_batch *batch, cloche_error *error);
