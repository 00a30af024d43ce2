#include "launch/input_file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/scoped.h"

/* No more than it had at first, since somebody may go on appending. */
static int copy_content(int file, int copy)
{
        struct stat status;
        ssize_t size = 1;

        TRY(fstat(file, &status));
        for (off_t done = 0; size && done < status.st_size;)
                TRY(size = TEMP_FAILURE_RETRY(sendfile(copy, file, &done, (size_t)(status.st_size - done))));
        return 0;
}

int input_file_copy(const char *path, int *copy, cloche_error *error)
{
        /* A link on the way was put there after the plan had judged it. */
        scoped_fd int file = open_resolving(AT_FDCWD, path, O_RDONLY | O_NONBLOCK, RESOLVE_NO_SYMLINKS);
        scoped_fd int memory = file < 0 ? -1 : memfd_create("stdin", MFD_CLOEXEC | MFD_ALLOW_SEALING);
        char link[32];

        snprintf(link, sizeof link, "/proc/self/fd/%d", memory);
        if (memory < 0 || copy_content(file, memory) < 0 ||
            fcntl(memory, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0 ||
            (*copy = open(link, O_RDONLY | O_CLOEXEC)) < 0)
                return fail_errno(error, "cannot use %s as standard input", path);
        return 0;
}
