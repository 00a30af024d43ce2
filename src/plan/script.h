/* The files that a program's arguments name, and which of them is its script. Other files among them may be
 * outputs or large data, which must not enter the identity unasked. */
#pragma once

#include "plan/plan.h"

/* The host's path of the readable regular file that an argument names, or NULL. A role's dataset and
 * result never count. */
const char *plan_argument_file(const struct plan *plan, struct arena *arena, const char *path);

/* The script that the program runs, or NULL. It is the first argument if that is a file. Otherwise it is
 * an interpreter's first file after the options, or any file that is named like a script. */
const char *plan_script_file(const struct plan *plan, struct arena *arena);
