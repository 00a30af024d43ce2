/* A suite is a batch whose lines are written for it, once its datasets are there. */
#pragma once

#include "batch/state.h"

/* Fills in the defaults and the number of jobs. */
int suite_begin(cloche_batch *batch, cloche_error *error);

/* Makes each dataset that the output directory lacks, and then the lines. This may take long. */
int suite_unfold(cloche_batch *batch, cloche_error *error);
