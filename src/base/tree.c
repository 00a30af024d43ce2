/* Depth costs neither descriptors nor memory here: a directory that lies too deep is renamed into the top one
 * and removed from there. Nothing climbs through "..", which a rename elsewhere could redirect. */
#include "base/tree.h"

#include <fcntl.h>
#include <stdalign.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/scoped.h"
#include "base/text.h"

enum {
        DEEPEST_LEVEL = 6,
        LIFTED_NAME_SIZE = 32,
};

struct removal {
        int top;
        size_t lifted; /* how many directories were renamed into the top one */
        int first_error;
};

static void remove_entry(struct removal *removal, int parent, const char *name, bool is_directory, int level);

/* Removal goes on after a failure, so that as little as possible stays behind. */
static void note_failure(struct removal *removal)
{
        if (errno != ENOENT && !removal->first_error)
                removal->first_error = errno;
}

static const char *lifted_name(size_t index, char name[LIFTED_NAME_SIZE])
{
        snprintf(name, LIFTED_NAME_SIZE, ".deep-%zu", index);
        return name;
}

static void lift(struct removal *removal, int parent, const char *name)
{
        char target[LIFTED_NAME_SIZE];

        while (renameat(parent, name, removal->top, lifted_name(removal->lifted++, target)) < 0) {
                if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR) {
                        note_failure(removal);
                        return;
                }
        }
}

static int open_for_emptying(int parent, const char *name)
{
        const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
        int fd = openat(parent, name, flags);

        if (fd >= 0)
                fchmod(fd, 0700);
        else if (errno == EACCES && fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW) == 0)
                fd = openat(parent, name, flags);
        return fd;
}

static void remove_entries(struct removal *removal, int directory, int level)
{
        alignas(struct dirent64) char entries[4096];
        ssize_t size;

        while ((size = getdents64(directory, entries, sizeof entries)) > 0) {
                for (const char *at = entries; at < entries + size;) {
                        const struct dirent64 *entry = (const struct dirent64 *)at;

                        if (!same(entry->d_name, ".") && !same(entry->d_name, ".."))
                                remove_entry(removal, directory, entry->d_name, entry->d_type == DT_DIR,
                                             level);
                        at += entry->d_reclen;
                }
        }
        if (size < 0)
                note_failure(removal);
}

static void empty_top(struct removal *removal, int top)
{
        char name[LIFTED_NAME_SIZE];

        removal->top = top;
        remove_entries(removal, top, 1);
        for (size_t i = 0; i < removal->lifted; i++)
                remove_entry(removal, top, lifted_name(i, name), true, 1);
}

/* `is_directory` is a guess that saves a system call. */
static int unlink_either(int parent, const char *name, bool is_directory)
{
        if (unlinkat(parent, name, is_directory ? AT_REMOVEDIR : 0) == 0)
                return 0;
        if (errno != EISDIR && errno != ENOTDIR)
                return -1;
        return unlinkat(parent, name, is_directory ? 0 : AT_REMOVEDIR);
}

static void remove_entry(struct removal *removal, int parent, const char *name, bool is_directory, int level)
{
        if (unlink_either(parent, name, is_directory) == 0)
                return;

        /* A mount point gives EBUSY whatever it holds, and so is never entered. */
        bool is_full = errno == ENOTEMPTY || errno == EEXIST;
        scoped_fd int directory = is_full ? open_for_emptying(parent, name) : -1;
        if (directory < 0) {
                note_failure(removal);
                return;
        }
        if (level == DEEPEST_LEVEL) {
                lift(removal, parent, name);
                return;
        }
        if (level == 0)
                empty_top(removal, directory);
        else
                remove_entries(removal, directory, level + 1);
        if (unlinkat(parent, name, AT_REMOVEDIR) < 0)
                note_failure(removal);
}

int remove_tree(int directory, const char *name)
{
        struct removal removal = { .top = -1 };

        /* The kernel refuses "." itself, but takes ".." for a directory that is merely not empty. */
        if (same(name, "..") || ends_with(name, "/..")) {
                errno = EINVAL;
                return -1;
        }
        remove_entry(&removal, directory, name, true, 0);
        errno = removal.first_error;
        return removal.first_error ? -1 : 0;
}
