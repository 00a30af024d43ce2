/* Finding a program on the host. */
#pragma once

#include "base/arena.h"

/* Looks a bare name up in the caller's PATH, as a shell would. The error's status is 126 or 127. */
int find_program(struct arena *arena, const char *name, const char *folder, const char **path,
                 cloche_error *error);

/* The same for a bare name and any list of directories, with colons between them. */
int find_program_in(struct arena *arena, const char *directories, const char *name, const char **path,
                    cloche_error *error);
