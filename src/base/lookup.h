/* Look-ups in the file system, for code that accepts "it is not there" as an answer. Any other failure, such
 * as an I/O error, must not pass for that answer, or a mask would be left out. The arena remembers such a
 * failure, and arena_check fails. */
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include "base/arena.h"

/* Passes `succeeded` on, with errno as the call left it. */
static inline bool looked_up(struct arena *arena, bool succeeded)
{
        if (succeeded)
                return true;

        const bool is_absent = errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == ENAMETOOLONG;
        const bool is_forbidden = errno == EACCES || errno == EPERM || errno == EROFS;
        const bool has_other_type = errno == EINVAL || errno == EISDIR;

        if (!is_absent && !is_forbidden && !has_other_type)
                arena->trouble = errno;
        return false;
}

static inline bool look_up(struct arena *arena, const char *path, struct stat *status)
{
        return looked_up(arena, stat(path, status) == 0);
}

/* NULL at the end. */
static inline struct dirent *next_entry(struct arena *arena, DIR *listing)
{
        errno = 0;
        struct dirent *entry = readdir(listing);
        looked_up(arena, entry || !errno);
        return entry;
}
