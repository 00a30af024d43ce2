#include "base/file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/sigpipe.h"

static void await(int fd, short events)
{
        poll(&(struct pollfd){ .fd = fd, .events = events }, 1, -1);
}

int read_stream(int fd, const char *name, size_t limit, struct buffer *content, cloche_error *error)
{
        for (size_t start = content->size; content->size - start <= limit;) {
                char *room = buffer_reserve(content, 2048);
                if (!room)
                        return fail_memory(error);

                ssize_t size = read(fd, room, content->capacity - content->size - 1);
                if (size == 0)
                        return 0;
                if (size > 0)
                        buffer_commit(content, (size_t)size);
                else if (errno == EAGAIN)
                        await(fd, POLLIN);
                else if (errno != EINTR)
                        return fail_errno(error, "cannot read %s", name);
        }
        errno = EFBIG;
        if (limit % MIB == 0)
                return fail_errno(error, "%s is above the limit of %zu MiB", name, limit / MIB);
        return fail_errno(error, "%s is above the limit of %zu bytes", name, limit);
}

int open_to_read(const char *path)
{
        /* Standard input is not opened anew. That would read a file at another offset, and leave its secrets
         * there for the worker to read. */
        if (same(path, "/dev/stdin") || same(path, "/dev/fd/0") || same(path, "/proc/self/fd/0"))
                return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
        return open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
}

int read_file(const char *path, size_t limit, struct buffer *content, cloche_error *error)
{
        scoped_fd int fd = open_to_read(path);

        if (fd < 0)
                return fail_errno(error, "cannot read %s", path);
        return read_stream(fd, path, limit, content, error);
}

int write_all(int fd, const void *data, size_t size)
{
        scoped(sigpipe_release) struct sigpipe_hold hold = sigpipe_hold();

        for (const char *at = data, *end = at + size; at < end;) {
                ssize_t written = write(fd, at, (size_t)(end - at));

                if (written >= 0)
                        at += written;
                else if (errno == EAGAIN)
                        await(fd, POLLOUT);
                else if (errno != EINTR)
                        return -1;
        }
        return 0;
}

int cloche_fd_sink(void *fd, const void *data, size_t size)
{
        return write_all(*(int *)fd, data, size);
}

int open_resolving(int directory, const char *path, int flags, uint64_t resolve)
{
        struct open_how how = { .flags = (unsigned)flags | O_CLOEXEC, .resolve = resolve };

        return (int)syscall(SYS_openat2, directory, path, &how, sizeof how);
}

int open_canonical(int directory, const char *path)
{
        return open_resolving(directory, path, O_PATH, RESOLVE_NO_SYMLINKS);
}

struct descriptor_path descriptor_path(int fd)
{
        struct descriptor_path path;

        snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
        return path;
}

int write_setting(int directory, const char *name, const char *text)
{
        scoped_fd int fd = openat(directory, name, O_WRONLY | O_CLOEXEC);

        return fd < 0 || write(fd, text, strlen(text)) < 0 ? -1 : 0;
}

int read_setting(int directory, const char *name, char *text, size_t size)
{
        scoped_fd int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
        ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);

        text[length < 0 ? 0 : length] = '\0';
        return length < 0 ? -1 : 0;
}

int write_file_atomically(int directory, const char *path, struct bytes content, cloche_error *error)
{
        scoped_buffer struct buffer temporary = { 0 };
        const char *slash = strrchr(path, '/');
        char name[17];

        TRY(random_name(name, sizeof name, error));
        buffer_format(&temporary, "%.*s.cloche-%s", slash ? (int)(slash + 1 - path) : 0, path, name);
        TRY(buffer_check(&temporary, error));

        scoped_fd int fd = openat(directory, temporary.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0)
                return fail_errno(error, "cannot write %s", path);
        if (fchmod(fd, 0600) == 0 && write_all(fd, content.data, content.size) == 0 &&
            close(take_fd(&fd)) == 0 && renameat(directory, temporary.data, directory, path) == 0)
                return 0;
        error_set(error, errno, "cannot write %s", path);
        unlinkat(directory, temporary.data, 0);
        return -1;
}

int random_name(char *name, size_t size, cloche_error *error)
{
        unsigned char random[32];

        if (getrandom(random, size / 2, 0) < 0)
                return fail_errno(error, "cannot get random bytes");
        text_hex(random, size / 2, name);
        return 0;
}
