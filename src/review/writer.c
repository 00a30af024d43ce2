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
        return tree_open_entry(writer->tree, tree_parent(writer->tree->arena, path), O_PATH | O_DIRECTORY);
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
        /* The stage's copy goes next, so this one must not linger in memory for half a minute. */
        sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
        TRY(set_owner(file, "", novelty));
        TRY(fchmod(file, novelty->mode & ALLPERMS));
        return novelty->modified ? futimens(file, (struct timespec[]){ time, time }) : 0;
}

/* The file has no name until it is whole, so a kill leaves nothing. NFS has no such files. */
static int make_file(int folder, const char *name, const struct novelty *novelty)
{
        scoped_fd int file = openat(folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
        char link[32];

        if (file < 0 && errno == EOPNOTSUPP) {
                TRY(file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
                TRY(fill(file, novelty));
                return close(take_fd(&file));
        }
        TRY(file);
        TRY(fill(file, novelty));
        snprintf(link, sizeof link, "/proc/self/fd/%d", file);
        return linkat(AT_FDCWD, link, folder, name, AT_SYMLINK_FOLLOW);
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

int writer_put(const struct writer *writer, const char *path, const struct novelty *novelty,
               cloche_error *error)
{
        scoped_fd int folder = open_parent(writer, path);

        if (folder >= 0 && make(folder, writer->temporary, novelty) == 0 &&
            move_into_place(folder, writer->temporary, path_name(path), novelty) == 0)
                return 0;
        fail_at(writer, path, error);
        unlink_either(folder, writer->temporary);
        return -1;
}

int writer_set_mode(const struct writer *writer, const char *path, mode_t mode, cloche_error *error)
{
        scoped_fd int file = tree_open_entry(writer->tree, path, O_RDONLY);

        return file < 0 || fchmod(file, mode) < 0 ? fail_at(writer, path, error) : 0;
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
