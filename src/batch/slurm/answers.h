/* Answers each chunk's key with its box, once. */
#pragma once

#include "batch/slurm/chunks.h"

/* Takes the keys that the nodes have published. Returns how many there were. */
int answers_collect_keys(cloche_batch *batch, cloche_error *error);

/* Gives each idle packer a chunk that waits for its box. */
int answers_advance(cloche_batch *batch, cloche_error *error);

void packer_release(struct packer *packer);
