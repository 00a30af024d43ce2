/* Finding the file that a caller means by a path. The broker has the same root, so the kernel can do it
 * unless the way leads through a link in /proc: those depend on who asks. */
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "broker/call.h"

enum {
        MOST_LINKS = 40, /* as in the kernel */
        PROC_ROOT_INODE = 1,
};

struct walk {
        const struct call *call;
        int links;
};

static int walk_path(struct walk *walk, int start, const char *path, bool follows);

static int fail_with_number(int number)
{
        errno = number;
        return -1;
}

static bool is_in_proc(int fd)
{
        struct statfs system;

        return fstatfs(fd, &system) < 0 || system.f_type == PROC_SUPER_MAGIC;
}

static int read_link(int directory, const char *name, char target[PATH_MAX])
{
        ssize_t size = readlinkat(directory, name, target, PATH_MAX - 1);

        TRY(size);
        target[size] = '\0';
        return 0;
}

/* A link such as /proc/PID/fd/3 leads to an open file, whatever its text says. */
static int follow_process_link(const struct call *call, int folder, const char *name)
{
        char path[PATH_MAX];

        TRY(read_link(AT_FDCWD, descriptor_path(folder).text, path));
        const char *process = after(path, "/proc/");
        if (!process || strtol(process, NULL, 10) != call_status(call, "Tgid", 10))
                return fail_with_number(EACCES);
        return openat(folder, name, O_PATH | O_CLOEXEC);
}

static int follow_link(struct walk *walk, int folder, const char *name)
{
        const struct call *call = walk->call;
        bool in_proc = is_in_proc(folder);
        char target[PATH_MAX];
        struct stat status;

        if (++walk->links > MOST_LINKS)
                return fail_with_number(ELOOP);
        if (in_proc && (fstat(folder, &status) < 0 || status.st_ino != PROC_ROOT_INODE))
                return follow_process_link(call, folder, name);
        if (in_proc && same(name, "self"))
                snprintf(target, sizeof target, "%ld", call_status(call, "Tgid", 10));
        else if (in_proc && same(name, "thread-self"))
                snprintf(target, sizeof target, "%ld/task/%d", call_status(call, "Tgid", 10), call->thread);
        else
                TRY(read_link(folder, name, target));
        return walk_path(walk, folder, target, true);
}

static int take_step(struct walk *walk, int folder, const char *name, bool follows)
{
        scoped_fd int entry = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        struct stat status;

        if (entry < 0 || fstat(entry, &status) < 0)
                return -1;
        return follows && S_ISLNK(status.st_mode) ? follow_link(walk, folder, name) : take_fd(&entry);
}

static int walk_path(struct walk *walk, int start, const char *path, bool follows)
{
        scoped_fd int here = openat(start, *path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);

        while (here >= 0 && *path) {
                char name[NAME_MAX + 1] = ".";

                /* A slash at the end asks for a folder, as "/." does. */
                path += strspn(path, "/");
                size_t size = strcspn(path, "/");
                if (size > NAME_MAX)
                        return fail_with_number(ENAMETOOLONG);
                if (size)
                        *(char *)mempcpy(name, path, size) = '\0';
                path += size;
                scoped_fd int folder = take_fd(&here);
                here = take_step(walk, folder, name, follows || *path);
        }
        return take_fd(&here);
}

int call_resolve(const struct call *call, int directory, const char *path, int flags)
{
        bool follows = !(flags & AT_SYMLINK_NOFOLLOW);
        int open_flags = O_PATH | (follows ? 0 : O_NOFOLLOW);
        scoped_fd int start = -1;

        if (!*path)
                return flags & AT_EMPTY_PATH ? call_open_descriptor(call, directory)
                                             : fail_with_number(ENOENT);
        if (*path != '/')
                TRY(start = call_open_descriptor(call, directory));
        int plain = open_resolving(start, path, open_flags, RESOLVE_NO_SYMLINKS);
        if (plain >= 0 || errno != ELOOP)
                return plain;
        scoped_fd int linked = open_resolving(start, path, open_flags, RESOLVE_NO_MAGICLINKS);
        if (linked >= 0 && !is_in_proc(linked))
                return take_fd(&linked);
        return walk_path(&(struct walk){ .call = call }, start, path, follows);
}

int call_resolve_parent(const struct call *call, int directory, const char *path, const char **name)
{
        size_t size = strlen(path);
        char parent[PATH_MAX];

        if (!size || size >= sizeof parent)
                return fail_with_number(size ? ENAMETOOLONG : ENOENT);
        while (size > 0 && path[size - 1] == '/')
                size--;
        while (size > 0 && path[size - 1] != '/')
                size--;
        *name = path + size;
        *(char *)mempcpy(parent, path, size) = '\0';
        return call_resolve(call, directory, size ? parent : ".", 0);
}
