/* Runs jobs on this machine, as many at once as its slots, memory and processors allow. Each running job is
 * an errand, so none waits while another is planned or hashed, or writes its logs. */
#pragma once

#include "batch/state.h"

extern const struct runner local_runner;
