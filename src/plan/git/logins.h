/* Logins in the text of git's files. */
#pragma once

#include "base/arena.h"

/* Drops the password or token from each URL. Returns `text` itself if there is none. */
const char *git_without_logins(struct arena *arena, const char *text);

/* Whether a comment may hold a credential, such as a setting that was commented out. */
bool git_comment_tells(struct arena *arena, const char *comment);
