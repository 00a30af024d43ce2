/* From waiting jobs to Slurm's arrays. */
#pragma once

#include "batch/slurm/chunks.h"

int slurm_find_program(cloche_batch *batch, const char **program, cloche_error *error);

/* Shares the waiting jobs out, and writes the script for sbatch. */
int slurm_begin(cloche_batch *batch, cloche_error *error);

/* Sends the next array on its way, if its turn has come. */
int slurm_submit(cloche_batch *batch, cloche_error *error);
