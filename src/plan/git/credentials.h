/* What counts as a credential in git's files. */
#pragma once

#include "plan/git/config.h"

/* Drops the password or token from each URL. Returns `text` itself if there is none. */
const char *git_without_logins(struct arena *arena, const char *text);

bool git_setting_has_login(struct arena *arena, const struct git_setting *setting);

/* Whether a comment may be a credential that was set aside. */
bool git_comment_tells(struct arena *arena, const char *comment);

/* The file's text without credentials and comments, or NULL if it holds no credentials. With `keeps_helpers`,
 * a setting in a `credential` section counts only if it looks secret. */
const char *git_config_without_credentials(struct arena *arena, const struct git_config *config,
                                           bool keeps_helpers);
