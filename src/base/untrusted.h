/* Looking at a file that a worker may have put there. */
#pragma once

#include <fcntl.h>

#include "base/lookup.h"
#include "base/scoped.h"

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

/* Fills `text` with the start of a regular file and a NUL. Returns the bytes read: none for any other file.
 */
static inline size_t read_start(struct arena *arena, const char *path, char *text, size_t size)
{
        scoped_fd int file = open_regular(arena, path, &(struct stat){ 0 });
        ssize_t result = file < 0 ? 0 : read(file, text, size - 1);
        size_t length = looked_up(arena, result >= 0) ? (size_t)result : 0;

        text[length] = '\0';
        return length;
}

static inline bool is_empty_directory(struct arena *arena, const char *path)
{
        scoped_dir DIR *listing = opendir(path);
        int entries = 0;

        while (looked_up(arena, listing) && entries <= 2 && next_entry(arena, listing))
                entries++;
        return entries == 2;
}
