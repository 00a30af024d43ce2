/* {dataset} and {result} in a role's launch file. */
#pragma once

#include "spec/spec.h"

/* Puts the two directories in place of their placeholders, in each of the spec's paths and in a plain
 * worker's arguments. */
void placeholders_fill(cloche_spec *spec, const char *dataset, const char *result);

/* Before that: refuses a path with a placeholder that would stay as it is. Such a mask would hide nothing. */
int placeholders_check(cloche_spec *spec, cloche_error *error);
