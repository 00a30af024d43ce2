/* Looking at a file that a worker may have put there. */
#pragma once

#include <fcntl.h>

#include "base/lookup.h"

/* As look_up, but a link is not followed. */
static inline bool look_at(struct arena *arena, const char *path, struct stat *status)
{
        return looked_up(arena, lstat(path, status) == 0);
}

/* For reading. Anything but a regular file gives EINVAL: a FIFO would block, and opening a device may act on
 * it. */
static inline int open_regular(struct arena *arena, const char *path, struct stat *status)
{
        if (!look_up(arena, path, status))
                return -1;
        errno = EINVAL;
        int file = S_ISREG(status->st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
        looked_up(arena, file >= 0);
        return file;
}
