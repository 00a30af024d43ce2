#include "stage/tree.h"

#include <limits.h>
#include <linux/openat2.h>

#include "base/file.h"
#include "base/path.h"
#include "base/span.h"

const char *tree_join(struct arena *arena, const char *folder, const char *name)
{
        return *folder ? path_join(arena, folder, name) : arena_string(arena, name);
}

const char *tree_parent(struct arena *arena, const char *path)
{
        return strchr(path, '/') ? path_parent(arena, path) : "";
}

bool tree_holds(const char *folder, const char *path)
{
        return !*folder || path_below(path, folder);
}

int tree_fail(const struct tree *tree, const char *path, cloche_error *error)
{
        return fail_errno(error, "cannot read %s/%.600s", tree->path, path);
}

int tree_open(struct tree *tree, struct arena *arena, const char *path, cloche_error *error)
{
        *tree = (struct tree){ .arena = arena, .path = path, .root = open_canonical(AT_FDCWD, path) };
        return tree->root < 0 ? fail_errno(error, "cannot open %s", path) : 0;
}

static int set_mode(const struct tree *tree, const char *path, mode_t mode)
{
        return *path ? fchmodat(tree->root, path, mode & 07777, 0) : chmod(tree->path, mode & 07777);
}

void tree_release(struct tree *tree)
{
        while (tree->unlocked.count) {
                const struct tree_entry *entry = &tree->unlocked.items[--tree->unlocked.count];

                set_mode(tree, entry->path, entry->type);
        }
        close_fd(&tree->root);
}

static int open_beneath(const struct tree *tree, const char *path, int flags)
{
        return open_resolving(tree->root, *path ? path : ".",
                              flags | O_NOFOLLOW | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY),
                              RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH);
}

static void unlock(struct tree *tree, const char *path)
{
        struct stat status;

        if (!tree->may_unlock || fstatat(tree->root, path, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
                return;
        mode_t needed = S_ISDIR(status.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
        if ((status.st_mode & needed) != needed && set_mode(tree, path, status.st_mode | needed) == 0)
                list_add(tree->arena, &tree->unlocked, (struct tree_entry){ path, status.st_mode, false });
}

int tree_open_entry(struct tree *tree, const char *path, int flags)
{
        int fd = open_beneath(tree, path, flags);

        if (fd >= 0 || errno != EACCES)
                return fd;
        unlock(tree, path);
        return open_beneath(tree, path, flags);
}

int tree_read_link(struct tree *tree, const char *path, const char **text)
{
        scoped_fd int link = open_beneath(tree, path, O_PATH);
        char room[PATH_MAX];
        ssize_t size = link < 0 ? -1 : readlinkat(link, "", room, sizeof room);

        TRY(size);
        *text = arena_copy(tree->arena, between(room, room + size));
        return 0;
}

int tree_read(struct tree *tree, const char *path, size_t limit, struct buffer *content, cloche_error *error)
{
        scoped_fd int file = tree_open_entry(tree, path, O_RDONLY);

        if (file < 0)
                return errno == ENOENT ? 0 : tree_fail(tree, path, error);
        return read_stream(file, path, limit, content, error);
}

int tree_look(struct tree *tree, const char *path, struct statx *status, cloche_error *error)
{
        scoped_fd int entry = open_beneath(tree, path, O_PATH);

        *status = (struct statx){ 0 };
        if (entry < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
                return 0;
        if (entry < 0 || statx(entry, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, status) < 0)
                return tree_fail(tree, path, error);
        return 0;
}

static int read_folder(struct tree *tree, const char *folder, typeof(tree->entries) *entries,
                       cloche_error *error)
{
        unlock(tree, folder);

        scoped_fd int fd = open_beneath(tree, folder, O_RDONLY | O_DIRECTORY);
        scoped_dir DIR *listing = fd < 0 ? NULL : fdopendir(fd);
        /* The host may just have removed it. */
        if (!listing)
                return errno == ENOENT ? 0 : tree_fail(tree, folder, error);
        take_fd(&fd);
        for (struct dirent *found; errno = 0, found = readdir(listing);) {
                if (same(found->d_name, ".") || same(found->d_name, ".."))
                        continue;
                struct tree_entry entry = { .path = tree_join(tree->arena, folder, found->d_name) };
                struct statx status = { .stx_mode = DTTOIF(found->d_type) };

                if (found->d_type == DT_UNKNOWN)
                        TRY(tree_look(tree, entry.path, &status, error));
                entry.type = status.stx_mode & S_IFMT;
                entry.is_too_deep = S_ISDIR(entry.type) && strlen(entry.path) + 1 + NAME_MAX >= PATH_MAX;
                list_add(tree->arena, entries, entry);
        }
        return errno ? tree_fail(tree, folder, error) : arena_check(tree->arena, 0, error);
}

int tree_list(struct tree *tree, const char *folder, cloche_error *error)
{
        typeof(tree->entries) entries = { 0 };

        TRY(read_folder(tree, folder, &entries, error));
        list_sort(&entries, compare_strings);
        list_each (entry, &entries) {
                list_add(tree->arena, &tree->entries, *entry);
                if (S_ISDIR(entry->type) && !entry->is_too_deep)
                        TRY(tree_list(tree, entry->path, error));
        }
        return arena_check(tree->arena, 0, error);
}
