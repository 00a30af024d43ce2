/* Runs jobs on Slurm, in chunks. A chunk is one element of an array, and runs its jobs in turn on a node. */
#pragma once

#include "batch/state.h"

extern const struct runner slurm_runner;
