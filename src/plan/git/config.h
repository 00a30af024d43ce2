/* Git's files, read as data that a worker may have written. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"

struct git_setting {
        const char *section, *key; /* in lower case */
        const char *subsection;    /* may be NULL */
        const char *value;         /* NULL for a bare key */
};

struct git_config {
        LIST(struct git_setting) settings;
        bool unreadable;          /* the file exists, but cannot be read or parsed */
        bool has_telling_comment; /* a comment that may hold a credential */
        bool is_public;           /* every user can read it */
        uid_t owner;
};

/* A file that is missing has no settings. */
struct git_config git_config_read(struct arena *arena, const char *path);

/* The last value, or NULL. */
const char *git_config_value(const struct git_config *config, const char *section, const char *key);

/* The path that a one-line file such as `commondir` names after `prefix`, made absolute; or NULL. */
const char *git_pointer(struct arena *arena, const char *file, const char *prefix);
