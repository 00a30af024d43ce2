/* The env files that a worker can read anyway. A copy of one under the same name needs no default mask, which
 * would keep a build from removing or replacing it. */
#pragma once

#include <sys/stat.h>

#include "plan/planner.h"

struct sighted_file {
        const char *path;
        off_t size;
        int64_t changed;    /* the ctime in nanoseconds */
        const char *digest; /* NULL until it is needed, and empty if the file cannot be read */
};

typedef LIST(struct sighted_file) sighted_list;

/* `path` is canonical. */
void sight_add(struct arena *arena, sighted_list *files, const char *path, const struct stat *status);

/* After the last sight_add: drops the files that the launch hides so far, that gave it a secret, or that are
 * among `due`, which it is about to hide. */
void sight_settle(struct planner *planner, sighted_list *files, string_list due);

/* Whether this file is a copy of one of `files`. If so, its content is noted for sight_had_content. */
bool sight_has_original(struct view *view, sighted_list *files, const char *path, const struct stat *status);

/* Whether the file holds the same as a copy that the plan has left visible. */
bool sight_had_content(struct view *view, const char *path);
