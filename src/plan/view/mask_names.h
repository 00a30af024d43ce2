/* The names that masks cover: those of the default masks, and what a glob matches. */
#pragma once

#include "plan/view/watchlist.h"

#define ALWAYS_MASKED ".env", ".env.*"
#define MASKED_IF_SECRET                                                                                     \
        ".env*", "*.env", ".dev.vars*", ".flaskenv", ".Renviron", ".secrets", ".netrc", "_netrc", ".pgpass", \
                ".my.cnf", ".git-credentials", ".s3cfg", ".boto"
/* A tool needs their other settings, such as its registry. */
#define FILTERED ".npmrc", ".pypirc", ".yarnrc", ".yarnrc.yml"
#define TEMPLATES "*.example", "*.sample", "*.template", "*.dist"
/* What editors call their copies of the file *. Vim puts a dot before a name only if it has none. */
#define BACKUPS "*~", "#*#", "*.swp", ".*.swp", "*.swo", ".*.swo"

#define matches_any(name, ...) matches_one_of(name, (const char *const[]){ __VA_ARGS__, NULL })

bool matches_one_of(const char *name, const char *const *patterns);

/* Whether a default mask covers some files of this name. */
bool may_hold_secrets(const char *name);

/* Where editors would put their copies of a file. */
string_list backups_of(struct arena *arena, const char *path);

/* The files of which `path` could be an editor's copy: .a.swp is that of both .a and a. */
string_list originals_of_backup(struct arena *arena, const char *path);

/* For one component of a glob. A mask should err towards hiding: wildcards match names that start with a dot
 * too, and a folder called [id] matches itself. */
bool glob_part_matches(const char *pattern, const char *name);

/* The outermost of a canonical path and its parents that the glob matches, or NULL. */
const char *glob_match_in(struct arena *arena, const struct glob *glob, const char *path);

/* Whether something below this canonical folder can be a match, or lie in one. */
bool glob_reaches_into(struct arena *arena, const struct glob *glob, const char *folder);
