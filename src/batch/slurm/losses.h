/* Asks Slurm from time to time about the chunks, to notice those that ended without their results. */
#pragma once

#include "batch/slurm/chunks.h"

/* Sends a query if one is due. */
int losses_watch(cloche_batch *batch, cloche_error *error);
