/* Reads the output folder of a suite, a batch or an attempt. */
#pragma once

#include "report/results.h"

int results_read(struct results *results, const char *folder, cloche_error *error);
