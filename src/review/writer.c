#include "review/writer.h"

#include <stdio.h>
#include <sys/sendfile.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"

static int fail_at(const struct writer *writer, const char *path, cloche_error *error)
{
        return fail_errno(error, "cannot write %s/%.600s", writer->tree->path, path);
}

static int open_parent(const struct writer *writer, const char *path)
{
        struct tree *tree = writer->tree;
        const char *parent = tree_parent(tree->arena, path);

        list_add(tree->arena, &tree->unsynced, parent);
        return tree_open_entry(tree, parent, O_PATH | O_DIRECTORY);
}

/* Folder by folder: syncfs would also wait for all that others have written to the disk. */
int writer_sync(const struct writer *writer, cloche_error *error)
{
        string_list *folders = &writer->tree->unsynced;

        list_sort_unique(folders);
        list_each (path, folders) {
                scoped_fd int folder = tree_open_entry(writer->tree, *path, O_RDONLY | O_DIRECTORY);
                /* A folder may have gone since, and some file systems cannot sync one. */
                bool has_failed = folder < 0 ? errno != ENOENT && errno != ENOTDIR && errno != ELOOP
                                             : fsync(folder) < 0 && errno != EINVAL;

                if (has_failed)
                        return fail_at(writer, *path, error);
        }
        folders->count = 0;
        return arena_check(writer->tree->arena, 0, error);
}

/* This does not go by the ctime, which apply itself changes when it works on a hard link. */
int writer_check_unchanged(const struct writer *writer, const char *path, const struct facts *before,
                           cloche_error *error)
{
        struct facts now;

        if (!before || !before->mode)
                return 0;
        TRY(facts_of(writer->tree, path, &now, error));
        if (now.inode == before->inode &&
            (S_ISDIR(now.mode) || (now.modified == before->modified && now.size == before->size)))
                return 0;
        return fail(error, "the host has just changed %s", path);
}

static int unlink_either(int folder, const char *name)
{
        if (unlinkat(folder, name, 0) == 0 || errno == ENOENT)
                return 0;
        return errno == EISDIR ? unlinkat(folder, name, AT_REMOVEDIR) : -1;
}

/* Holes stay holes. */
static int copy_content(int source, int file)
{
        off_t size = lseek(source, 0, SEEK_END), start, end = 0;

        while ((start = lseek(source, end, SEEK_DATA)) >= 0) {
                TRY(end = lseek(source, start, SEEK_HOLE));
                TRY(lseek(file, start, SEEK_SET));
                for (ssize_t sent = 1; start < end && sent;)
                        TRY(sent = sendfile(file, source, &start, (size_t)(end - start)));
        }
        if (errno != ENXIO)
                return -1;
        return end == size ? 0 : ftruncate(file, size);
}

static int set_owner(int folder, const char *name, const struct novelty *novelty)
{
        return geteuid() == 0 ? fchownat(folder, name, novelty->owner, novelty->group,
                                         AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)
                              : 0;
}

static int fill(int file, const struct novelty *novelty)
{
        struct timespec time = { novelty->modified / (int64_t)SECOND, novelty->modified % (int64_t)SECOND };

        TRY(novelty->source >= 0 ? copy_content(novelty->source, file)
                                 : write_all(file, novelty->content.data, novelty->content.size));
        TRY(set_owner(file, "", novelty));
        TRY(fchmod(file, novelty->mode & ALLPERMS));
        if (novelty->modified)
                TRY(futimens(file, (struct timespec[]){ time, time }));
        /* Before it gets its name, or a loss of power could leave an empty file there. */
        return fsync(file);
}

/* The file has no name until it is whole, so a kill leaves nothing. NFS has no such files. */
static int make_file(int folder, const char *name, const struct novelty *novelty)
{
        scoped_fd int file = openat(folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);

        if (file < 0 && errno == EOPNOTSUPP) {
                TRY(file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
                TRY(fill(file, novelty));
                return close(take_fd(&file));
        }
        TRY(file);
        TRY(fill(file, novelty));
        return linkat(AT_FDCWD, descriptor_path(file).text, folder, name, AT_SYMLINK_FOLLOW);
}

static int make(int folder, const char *name, const struct novelty *novelty)
{
        if (S_ISREG(novelty->mode))
                return make_file(folder, name, novelty);
        TRY(S_ISDIR(novelty->mode) ? mkdirat(folder, name, novelty->mode & ALLPERMS)
                                   : symlinkat(novelty->content.data, folder, name));
        return set_owner(folder, name, novelty);
}

static int move_into_place(int folder, const char *temporary, const char *name, const struct novelty *novelty)
{
        /* A rename cannot put a folder in place of a file, nor the other way round. */
        bool exchanges = novelty->old && S_ISDIR(novelty->old) != S_ISDIR(novelty->mode);
        unsigned flags = exchanges ? RENAME_EXCHANGE : novelty->old ? 0 : RENAME_NOREPLACE;

        if (renameat2(folder, temporary, folder, name, flags) == 0) {
                if (!exchanges || unlink_either(folder, temporary) == 0)
                        return 0;
                /* The host has just put something into the folder. */
                renameat2(folder, temporary, folder, name, RENAME_EXCHANGE);
                return -1;
        }
        /* NFS takes no flags. */
        if (errno != EINVAL || (exchanges && unlink_either(folder, name) < 0))
                return -1;
        return renameat(folder, temporary, folder, name);
}

static int put_in_folder(const struct writer *writer, int folder, const char *path,
                         const struct novelty *novelty, cloche_error *error)
{
        if (folder < 0 || make(folder, writer->temporary, novelty) < 0)
                return fail_at(writer, path, error);
        /* Only now, since a large file takes long to write. */
        TRY(writer_check_unchanged(writer, path, novelty->reviewed, error));
        return move_into_place(folder, writer->temporary, path_name(path), novelty) < 0
                       ? fail_at(writer, path, error)
                       : 0;
}

int writer_put(const struct writer *writer, const char *path, const struct novelty *novelty,
               cloche_error *error)
{
        scoped_fd int folder = open_parent(writer, path);

        if (put_in_folder(writer, folder, path, novelty, error) == 0)
                return 0;
        unlink_either(folder, writer->temporary);
        return -1;
}

int writer_set_mode(const struct writer *writer, const char *path, mode_t mode, cloche_error *error)
{
        scoped_fd int file = tree_open_entry(writer->tree, path, O_RDONLY);

        return file < 0 || fchmod(file, mode) < 0 || (fsync(file) < 0 && errno != EINVAL)
                       ? fail_at(writer, path, error)
                       : 0;
}

int writer_remove(const struct writer *writer, const char *path, cloche_error *error)
{
        scoped_fd int folder = open_parent(writer, path);

        if (folder < 0 ? errno == ENOENT || errno == ENOTDIR : unlink_either(folder, path_name(path)) == 0)
                return 0;
        return fail_errno(error, "cannot remove %s/%.600s", writer->tree->path, path);
}

static int make_folders(const struct writer *writer, const char *path, struct facts *facts,
                        cloche_error *error)
{
        TRY(facts_of(writer->tree, path, facts, error));
        if (facts->mode)
                return 0;
        TRY(make_folders(writer, tree_parent(writer->tree->arena, path), facts, error));

        scoped_fd int parent = open_parent(writer, path);
        const struct novelty folder = {
                .mode = facts->mode, .content = bytes_of(""), .owner = facts->owner, .group = facts->group
        };
        return parent < 0 || (make(parent, path_name(path), &folder) < 0 && errno != EEXIST)
                       ? fail_at(writer, path, error)
                       : 0;
}

int writer_put_for_git(const struct writer *writer, const char *path, struct bytes content,
                       const struct git_file *file, cloche_error *error)
{
        struct facts folder;

        TRY(make_folders(writer, tree_parent(writer->tree->arena, path), &folder, error));
        const struct novelty novelty = {
                .old = file->is_link ? 0 : S_IFREG,
                .mode = file->is_link ? S_IFLNK : S_IFREG | (folder.mode & (file->is_object ? 0444 : 0666)),
                .owner = folder.owner,
                .group = folder.group,
                .source = -1,
                .content = content,
                .modified = file->modified,
        };
        return writer_put(writer, path, &novelty, error);
}
