/* Tells kinds of stream apart by their status. */
#pragma once

#include <linux/major.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* Such a stream can be opened again through /proc, with no effect on it. A terminal's master is not one. */
static inline bool is_pipe_or_pseudo_terminal(const struct stat *status)
{
        return S_ISFIFO(status->st_mode) ||
               (S_ISCHR(status->st_mode) && major(status->st_rdev) == UNIX98_PTY_SLAVE_MAJOR);
}
