/* Git's files, read as data that a worker may have written. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"

struct git_setting {
        const char *section, *subsection,
                *key;      /* the first and the last in lower case; the middle may be NULL */
        const char *value; /* NULL for a bare key */
};

struct git_config {
        LIST(struct git_setting) settings;
        bool unreadable; /* it is there, and nothing can be said about it */
        bool has_telling_comment;
        bool is_public; /* every user can read it */
        uid_t owner;
};

/* A file that is missing has no settings. */
struct git_config git_config_read(struct arena *arena, const char *path);

/* The last value, or NULL. */
const char *git_config_value(const struct git_config *config, const char *section, const char *key);

/* The path that a one-line file such as `commondir` names after `prefix`, made absolute; or NULL. */
const char *git_pointer(struct arena *arena, const char *file, const char *prefix);
