/* Finds files by name at any depth of a directory, without reading the folders that have not changed since
 * the last time. Links are not followed, and installed dependencies and the folders inside .git are left out.
 */
#pragma once

#include "base/arena.h"

struct survey {
        const char *root; /* canonical */
        bool (*wants)(const char *name);
        const char *const *patterns; /* all that `wants` goes by, ended by NULL; they name the cache */
        string_list skipped;         /* canonical paths of folders to stay out of */
        bool takes_census;
        bool marks_names; /* the census is to have each folder's names too */

        string_list files;   /* what is wanted, and every socket and FIFO */
        string_list closed;  /* the folders that cannot be read, or lie too deep */
        struct bytes census; /* of the other folders; see census.h */
};

/* `pattern` is a name with at most one *. */
bool name_matches(const char *pattern, const char *name);

/* Whether a survey stays out of a folder of this name. */
bool holds_dependencies(const char *name);

/* Fills `files`, `closed` and, if asked, `census`. A failure is remembered in the arena. */
void survey_run(struct arena *arena, struct survey *survey);
