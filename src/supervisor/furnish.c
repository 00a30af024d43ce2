#include "supervisor/furnish.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "plan/kept.h"

static const char *folder_of(const struct supervisor_order *order, const char *below)
{
        return order->state && is_kept(below) ? order->state : order->private_directory;
}

/* Opens one name at a time, since the sandbox's filter refuses openat2. A link gives ENOTDIR. */
static int open_parent(const struct supervisor_order *order, const char *below)
{
        const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
        scoped_fd int folder = open(folder_of(order, below), flags);
        char name[NAME_MAX + 2];

        for (const char *end; folder >= 0 && (end = strchr(below + 1, '/')); below = end) {
                scoped_fd int parent = take_fd(&folder);

                /* A name that is cut here is still too long, and fails. */
                snprintf(name, sizeof name, "%.*s", (int)(end - below - 1), below + 1);
                folder = openat(parent, name, flags);
        }
        return take_fd(&folder);
}

/* Whether a worker has left something in the way. That must not keep the next worker from starting. */
static bool is_taken(int number)
{
        return number == EEXIST || number == EROFS || number == ENOTDIR || number == EACCES;
}

static int make_directory(const struct supervisor_order *order, const char *below)
{
        scoped_fd int parent = open_parent(order, below);

        return parent < 0 ? -1 : mkdirat(parent, path_name(below), 0700);
}

/* With `all_are_new`, nothing else runs yet. No link can then be on the way as long as each mkdir
 * succeeds. */
static int make_directories(const struct supervisor_order *order, const string_list *directories,
                            bool all_are_new, cloche_error *error)
{
        if (!directories->count)
                return 0;
        scoped_fd int top = open(order->private_directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (top < 0)
                return fail_errno(error, "cannot enter the private directory %s", order->private_directory);
        list_each (path, directories) {
                if ((all_are_new ? mkdirat(top, *path + 1, 0700) : make_directory(order, *path)) == 0)
                        continue;
                /* ENOENT: its parent could not be made. */
                if (!is_taken(errno) && errno != ENOENT)
                        return fail_errno(error, "cannot create a private directory in %s",
                                          folder_of(order, *path));
                all_are_new = false;
        }
        return 0;
}

static int write_new_file(const struct supervisor_order *order, const struct private_file *file)
{
        scoped_fd int parent = open_parent(order, file->path);

        TRY(parent);
        scoped_fd int fd =
                openat(parent, path_name(file->path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        TRY(fd);
        if (write_all(fd, file->content, strlen(file->content)) == 0)
                return 0;
        /* A half-written seed is removed, or later launches would take it for the worker's own version. */
        const int cause = errno;
        unlinkat(parent, path_name(file->path), 0);
        errno = cause;
        return -1;
}

int furnish_directories(struct supervisor_order *order, cloche_error *error)
{
        TRY(make_directories(order, &order->directories, !order->state, error));
        order->directories.count = 0;
        return 0;
}

int furnish_sandbox(const struct supervisor_order *order, cloche_error *error)
{
        TRY(make_directories(order, &order->directories, !order->state, error));
        list_each (file, &order->secret_files)
                if (write_new_file(order, file) < 0)
                        return fail_errno(error, "cannot write the secret file {worker}%s", file->path);
        list_each (file, &order->seeds)
                if (write_new_file(order, file) < 0 && !is_taken(errno) && errno != ENOENT)
                        return fail_errno(error, "cannot write the seed {worker}%s", file->path);
        return 0;
}

int furnish_command(const struct supervisor_order *sandbox, const struct command_order *command,
                    cloche_error *error)
{
        return make_directories(sandbox, &command->directories, false, error);
}
