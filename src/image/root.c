#include "image/root.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/scoped.h"
#include "base/text.h"

static int open_confined(int root, const char *path, int flags, uint64_t resolve)
{
        int fd;

        /* The kernel gives up on a ".." if anything on the host is renamed or mounted meanwhile. */
        while ((fd = open_resolving(root, *path ? path : ".", flags, resolve)) < 0 && errno == EAGAIN)
                continue;
        return fd;
}

int root_open(int root, const char *path, int flags)
{
        return open_confined(root, path, flags, RESOLVE_IN_ROOT);
}

int root_make_directory(int root, char *path)
{
        int directory = root_open(root, path, O_PATH | O_DIRECTORY);
        char *slash = strrchr(path, '/');

        if (directory >= 0 || errno != ENOENT || !slash)
                return directory;
        *slash = '\0';
        scoped_fd int parent = root_make_directory(root, path);
        *slash = '/';
        TRY(parent);
        if (mkdirat(parent, slash + 1, 0755) == 0)
                return root_open(root, path, O_PATH | O_DIRECTORY);
        errno = errno == EEXIST ? EXDEV : errno;
        return -1;
}

static bool climbs_out(const char *path)
{
        int depth = 0;

        for (size_t size; depth >= 0 && *(path += strspn(path, "/")); path += size) {
                size = strcspn(path, "/");
                depth += size > 2 || strncmp(path, "..", size) != 0 ? 1 : size == 2 ? -1 : 0;
        }
        return depth < 0;
}

bool root_is_left_by(int root, const char *directory, const char *text)
{
        char path[2 * PATH_MAX];

        snprintf(path, sizeof path, ".%s/%s", *text == '/' ? "" : directory, text);
        if (!climbs_out(path))
                return false;
        /* A link on the way, such as lib -> usr/lib, may have led deeper than the text shows. */
        scoped_fd int target = open_confined(root, path, O_PATH | O_NOFOLLOW, RESOLVE_BENEATH);
        return target < 0;
}

DEFINE_SCOPED(FTS *, fts_close)

int root_measure(const char *path, uint64_t *size)
{
        scoped(fts_close_pointer) FTS *walk = fts_open((char *[]){ (char *)path, NULL }, FTS_PHYSICAL, NULL);

        *size = 0;
        for (FTSENT *entry; walk && (entry = fts_read(walk));)
                if (entry->fts_info == FTS_F)
                        *size += (uint64_t)entry->fts_statp->st_size / entry->fts_statp->st_nlink;
        return walk ? 0 : -1;
}
