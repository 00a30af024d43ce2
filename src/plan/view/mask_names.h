/* The names that masks cover: those of the default masks, and what a glob matches. */
#pragma once

#include "plan/view/layer.h"

#define ALWAYS_MASKED ".env", ".env.*"
#define MASKED_IF_SECRET                                                                                     \
        ".env*", "*.env", ".dev.vars*", ".flaskenv", ".Renviron", ".secrets", ".netrc", "_netrc", ".pgpass", \
                ".my.cnf", ".git-credentials", ".s3cfg", ".boto"
/* A tool needs their other settings, such as its registry. */
#define FILTERED ".npmrc", ".pypirc", ".yarnrc", ".yarnrc.yml"
#define TEMPLATES "*.example", "*.sample", "*.template", "*.dist"

#define matches_any(name, ...) matches_one_of(name, (const char *const[]){ __VA_ARGS__, NULL })

bool matches_one_of(const char *name, const char *const *patterns);

/* Whether a default mask covers some files of this name. */
bool may_hold_secrets(const char *name);

/* For one component of a glob. A mask should err towards hiding: wildcards match names that start with a dot
 * too, and a folder called [id] matches itself. */
bool glob_part_matches(const char *pattern, const char *name);

/* `path` is canonical. */
bool glob_matches(const struct glob *glob, const char *path);
