/* Questions to the file system, for code that takes "it is not there" as an answer. A failure that is no
 * answer, such as an I/O error, must not pass for one, or a mask would be left out. The arena remembers it,
 * and arena_check fails. */
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include "base/arena.h"

/* Passes `succeeded` on, with errno as the call left it. */
static inline bool looked_up(struct arena *arena, bool succeeded)
{
        if (!succeeded && errno != ENOENT && errno != ENOTDIR && errno != EACCES && errno != EPERM &&
            errno != ELOOP && errno != ENAMETOOLONG && errno != EINVAL && errno != EISDIR && errno != EROFS)
                arena->trouble = errno;
        return succeeded;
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
