/* A file's mark tells it from every other file, even after it has been renamed. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

struct file_mark {
        uint64_t device, inode;
        /* The time of creation, since a removed file's inode number is soon used again. It is 0 if the
         * file system does not record it. */
        uint64_t birth;
        uint64_t type; /* as S_IFMT */
};

static inline struct file_mark file_mark_of(const struct statx *status)
{
        struct file_mark mark = { .device = makedev(status->stx_dev_major, status->stx_dev_minor),
                                  .inode = status->stx_ino,
                                  .type = status->stx_mode & S_IFMT };

        if (status->stx_mask & STATX_BTIME)
                mark.birth = (uint64_t)status->stx_btime.tv_sec * 1000000000 + status->stx_btime.tv_nsec;
        return mark;
}

/* Reads the mark of `path`, which is relative to `directory` and may be empty. Returns 0, or -1 with errno
 * set. */
static inline int file_mark_read(int directory, const char *path, int flags, struct file_mark *mark)
{
        struct statx status;

        if (statx(directory, path, flags | AT_EMPTY_PATH | AT_NO_AUTOMOUNT,
                  STATX_TYPE | STATX_INO | STATX_BTIME, &status) < 0)
                return -1;
        *mark = file_mark_of(&status);
        return 0;
}

static inline bool file_mark_equal(const struct file_mark *a, const struct file_mark *b)
{
        return a->device == b->device && a->inode == b->inode && a->birth == b->birth && a->type == b->type;
}
