/* Gives each row the shortest name that tells it from the others in its case, and puts all in order. */
#pragma once

#include "report/results.h"

/* `baseline` is a row's label, or NULL. */
int results_label(struct results *results, const char *baseline, cloche_error *error);
