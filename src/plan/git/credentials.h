/* What counts as a credential in git's files. */
#pragma once

#include "plan/git/config.h"
#include "plan/git/logins.h"

/* The file's text without credentials and comments, or NULL if it holds no credentials. With `keeps_helpers`,
 * a setting in a `credential` section counts only if it looks secret. */
const char *git_config_without_credentials(struct arena *arena, const struct git_config *config,
                                           bool keeps_helpers);

/* A repository's file without any credentials, and with more settings at its end. */
const char *git_config_extended(struct arena *arena, const struct git_config *config, const char *addition);
