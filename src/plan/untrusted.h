/* Opening a file that a worker may have put there. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

/* For reading. Anything but a regular file gives EINVAL: a FIFO would block, and opening a device may act on
 * it. */
static inline int open_regular(const char *path, struct stat *status)
{
        if (stat(path, status) < 0)
                return -1;
        errno = EINVAL;
        return S_ISREG(status->st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
}
