/* Logins in the text of git's files. */
#pragma once

#include "base/arena.h"

/* Drops the password or token from each URL. Returns `text` itself if there is none. */
const char *git_without_logins(struct arena *arena, const char *text);

/* Such a command may have a password in its options or its variables, in any spelling of the shell's. */
bool git_runs_sshpass(const char *command);

/* Whether a comment may hold a credential, such as a setting that was commented out. */
bool git_comment_tells(struct arena *arena, const char *comment);
