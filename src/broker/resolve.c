/* Finding the file that a caller means by a path. The broker has the same root, so the kernel can do it
 * unless the way leads through a link in /proc: those depend on who asks. */
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/path.h"
#include "broker/call.h"
#include "broker/landlock/enclosure.h"

enum {
        MOST_LINKS = 40, /* as in the kernel */
        PROC_ROOT_INODE = 1,
};

struct walk {
        const struct call *call;
        int links;
        char *dead_end; /* NULL, or room for where a path leads that does not exist; empty at first */
        int missing;    /* how many of the names in it do not exist */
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

/* A link such as /proc/PID/fd/3 leads to an open file, whatever its text says. */
static int follow_process_link(const struct call *call, int folder, const char *name)
{
        char path[PATH_MAX];

        TRY(read_link_at(AT_FDCWD, descriptor_path(folder).text, path));
        pid_t process = (pid_t)strtol(after(path, "/proc/") ?: "", NULL, 10);
        bool may_follow =
                enclosure_of(call) ? is_enclosed(process) : process == call_status(call, "Tgid", 10);
        return may_follow ? openat(folder, name, O_PATH | O_CLOEXEC) : fail_with_number(EACCES);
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
                TRY(read_link_at(folder, name, target));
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

/* The innermost link's walk fails first, and each one around it adds what it had left. */
static void note_dead_end(struct walk *walk, int folder, const char *name, const char *rest)
{
        char *text = walk->dead_end;
        bool is_innermost = !*text;

        if (is_innermost && read_link_at(AT_FDCWD, descriptor_path(folder).text, text) < 0)
                return;
        size_t size = same(text, "/") ? 0 : strlen(text);
        snprintf(text + size, PATH_MAX - size, "%s%s%s", is_innermost ? "/" : "", is_innermost ? name : "",
                 rest);
        walk->missing += is_innermost + (rest[strspn(rest, "/")] != '\0');
        errno = ENOENT;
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
                if (here < 0 && errno == ENOENT && walk->dead_end)
                        note_dead_end(walk, folder, name, path);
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

/* Lets the kernel go as far as it can, since a walk takes three calls for each name. */
static int walk_from_last_folder(struct walk *walk, const char *path, bool follows)
{
        char start[PATH_MAX];

        snprintf(start, sizeof start, "%s", path);
        for (char *slash; (slash = strrchr(start, '/')) && slash > start;) {
                *slash = '\0';
                scoped_fd int folder = open_resolving(AT_FDCWD, start, O_PATH, RESOLVE_NO_MAGICLINKS);
                const char *rest = path + (slash - start);

                if (folder >= 0 && !is_in_proc(folder))
                        return walk_path(walk, folder, rest + strspn(rest, "/"), follows);
                if (folder >= 0 || errno != ENOENT)
                        break;
        }
        return walk_path(walk, AT_FDCWD, path, follows);
}

int call_locate(const struct call *call, const char *path, bool follows, char located[PATH_MAX])
{
        struct walk walk = { .call = call, .dead_end = located };
        scoped_fd int file =
                path_is_plain(path) ? open_resolving(AT_FDCWD, path, O_PATH, RESOLVE_NO_SYMLINKS) : -1;

        if (file >= 0)
                return snprintf(located, PATH_MAX, "%s", path) < 0 ? -1 : 0;
        *located = '\0';
        if ((file = walk_from_last_folder(&walk, path, follows)) >= 0)
                return read_link_at(AT_FDCWD, descriptor_path(file).text, located);
        return errno == ENOENT && *located ? walk.missing : -1;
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
