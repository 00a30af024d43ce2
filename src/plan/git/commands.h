/* The files with credentials that a command in git's config names. Git gives such a command to the shell. */
#pragma once

#include "base/arena.h"

/* Those of a credential.helper's --file. */
string_list files_of_credential_helper(struct arena *arena, const char *command);

/* The keys and the files with passwords in a core.sshCommand. */
string_list files_of_ssh_command(struct arena *arena, const char *command);
