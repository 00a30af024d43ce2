#include "image/layer.h"

#include <fcntl.h>
#include <limits.h>

#include "base/arena.h"
#include "base/file.h"
#include "base/tree.h"
#include "image/archive.h"
#include "image/root.h"
#include "image/whiteout.h"

/* An entry's path without empty and "." components, cut in two: "/usr/bin" and "sh". The root has no name. */
struct place {
        char directory[PATH_MAX];
        const char *name;
};

struct dated_directory {
        const char *path;
        struct timespec times[2];
};

struct layer {
        struct tar tar;
        enum tar_role role;
        int root;
        struct arena arena;
        json_t *additions;
        json_t *dropped; /* the paths of devices and pipes, which hard links may name */
        LIST(struct dated_directory) directories;

        /* Of the last entry; most share it with the next. */
        int parent;
        char parent_path[PATH_MAX];
};

static void layer_release(struct layer *layer)
{
        close_fd(&layer->parent);
        json_decref(layer->additions);
        json_decref(layer->dropped);
        arena_release(&layer->arena);
        tar_close(&layer->tar);
}

/* Here and below, EXDEV stands for a path or link that leads outside. Some image builders start a layer's
 * paths with a slash, and mean the image's root. */
static int find_place(const struct layer *layer, const char *path, struct place *place)
{
        char *end = place->directory, *last = end;
        bool absolute = *path == '/';

        errno = ENAMETOOLONG;
        if (strlen(path) + 2 > sizeof place->directory)
                return -1;
        errno = EXDEV;
        for (size_t size; *(path += strspn(path, "/")); path += size) {
                size = strcspn(path, "/");
                if (size == 1 && *path == '.')
                        continue;
                if ((size == 2 && after(path, "..")) || (absolute && layer->role == TAR_ARCHIVE))
                        return -1;
                last = end;
                end = mempcpy(end + 1, path, size);
                *last = '/';
        }
        *last = *end = '\0';
        place->name = last == end ? NULL : last + 1;
        return 0;
}

static int enter_parent(struct layer *layer, struct place *place)
{
        if (layer->parent >= 0 && same(layer->parent_path, place->directory))
                return 0;
        close_fd(&layer->parent);
        TRY(layer->parent = root_make_directory(layer->root, place->directory));
        stpcpy(layer->parent_path, place->directory);
        return layer->additions ? note_directory(layer->additions, layer->parent, false) : 0;
}

static int create_hard_link(const struct layer *layer, const char *name, const char *target_path)
{
        struct place target;
        struct stat ours, theirs;

        TRY(find_place(layer, target_path, &target));
        scoped_fd int directory = root_open(layer->root, target.directory, O_PATH | O_DIRECTORY);
        if (directory < 0 || fstatat(directory, target.name ?: ".", &theirs, AT_SYMLINK_NOFOLLOW) < 0) {
                errno = errno == ENOENT ? EXDEV : errno;
                return -1;
        }
        /* tar writes a file that it was given twice as a link to itself. */
        if (fstatat(layer->parent, name, &ours, AT_SYMLINK_NOFOLLOW) == 0 && ours.st_ino == theirs.st_ino)
                return 0;
        return linkat(directory, target.name ?: ".", layer->parent, name, 0);
}

static int create_directory(const struct layer *layer, const char *name, mode_t mode)
{
        struct stat status;

        if (mkdirat(layer->parent, name, mode) == 0)
                return 0;
        if (errno != EEXIST || fstatat(layer->parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
                return -1;
        errno = EEXIST;
        return S_ISDIR(status.st_mode) ? fchmodat(layer->parent, name, mode, 0) : -1;
}

/* Gives EEXIST if something is in the way. `file` is opened if content follows. */
static int create(const struct layer *layer, const struct place *place, struct archive_entry *entry,
                  int *file)
{
        mode_t mode = archive_entry_perm(entry) & (S_ISVTX | ACCESSPERMS);
        const char *text = archive_entry_symlink(entry) ?: "";

        if (archive_entry_hardlink(entry))
                return create_hard_link(layer, place->name, archive_entry_hardlink(entry));
        switch (archive_entry_filetype(entry)) {
        case AE_IFDIR:
                return create_directory(layer, place->name, mode | S_IRWXU);
        case AE_IFLNK:
                if (!root_is_left_by(layer->root, place->directory, text))
                        return symlinkat(text, layer->parent, place->name);
                errno = EXDEV;
                return -1;
        default:
                return *file = openat(layer->parent, place->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                      mode | S_IRUSR);
        }
}

static int write_content(struct layer *layer, struct archive_entry *entry, int file, cloche_error *error)
{
        la_int64_t offset, position = 0;
        const void *data;
        size_t size;
        int status;

        while ((status = archive_read_data_block(layer->tar.archive, &data, &size, &offset)) == ARCHIVE_OK) {
                /* A sparse file keeps its holes. */
                if ((offset != position && lseek(file, offset, SEEK_SET) < 0) ||
                    write_all(file, data, size) < 0)
                        return -1;
                position = offset + (la_int64_t)size;
        }
        if (status != ARCHIVE_EOF)
                return tar_fail(&layer->tar, error);
        return position < archive_entry_size(entry) ? ftruncate(file, archive_entry_size(entry)) : 0;
}

/* Python's byte code and fontconfig's caches are valid only for the times that they were made with. */
static int keep_time(struct layer *layer, const struct place *place, struct archive_entry *entry)
{
        struct timespec modified = { archive_entry_mtime(entry), archive_entry_mtime_nsec(entry) };
        struct dated_directory dated = { .times = { modified, modified } };

        if (archive_entry_filetype(entry) != AE_IFDIR)
                return utimensat(layer->parent, place->name, dated.times, AT_SYMLINK_NOFOLLOW);
        /* Later, since each entry in it changes its time. */
        dated.path = arena_format(&layer->arena, "%s/%s", place->directory, place->name);
        list_add(&layer->arena, &layer->directories, dated);
        return 0;
}

static bool is_dropped(const struct layer *layer, struct archive_entry *entry)
{
        mode_t type = archive_entry_filetype(entry);

        return archive_entry_hardlink(entry)
                       ? json_object_get(layer->dropped, archive_entry_hardlink(entry)) != NULL
                       : type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK;
}

static int note_addition(struct layer *layer, const char *name, struct archive_entry *entry)
{
        if (archive_entry_filetype(entry) != AE_IFDIR)
                return note_entry(layer->additions, layer->parent, name);
        scoped_fd int directory = openat(layer->parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        return directory < 0 ? -1 : note_entry(layer->additions, directory, "");
}

/* Fails with errno, or with `error` for a damaged tar. */
static int unpack_entry(struct layer *layer, const char *path, struct archive_entry *entry,
                        cloche_error *error)
{
        scoped_fd int file = -1;
        struct place place;

        TRY(find_place(layer, path, &place));
        if (!place.name)
                return 0;
        TRY(enter_parent(layer, &place));
        if (layer->role == TAR_LAYER && after(place.name, WHITEOUT_PREFIX))
                return apply_whiteout(layer->additions, layer->parent, after(place.name, WHITEOUT_PREFIX));
        if (is_dropped(layer, entry)) {
                TRY(json_object_set_new_nocheck(layer->dropped, path, json_true()));
                return remove_tree(layer->parent, place.name);
        }
        if (create(layer, &place, entry, &file) < 0 &&
            (errno != EEXIST || remove_tree(layer->parent, place.name) < 0 ||
             create(layer, &place, entry, &file) < 0))
                return -1;
        if (file >= 0 && (write_content(layer, entry, file, error) < 0 || close(take_fd(&file)) < 0))
                return -1;
        TRY(keep_time(layer, &place, entry));
        return layer->additions ? note_addition(layer, place.name, entry) : 0;
}

static int unpack_entries(struct layer *layer, cloche_error *error)
{
        struct archive_entry *entry;
        int more;

        while ((more = tar_next(&layer->tar, &entry, error)) > 0) {
                const char *path = archive_entry_pathname(entry) ?: "";
                cloche_error damage;

                damage.status = 0;
                if (unpack_entry(layer, path, entry, &damage) == 0)
                        continue;
                if (damage.status)
                        return fail_with(error, &damage);
                if (errno == EXDEV)
                        return fail(error, "%.400s leads outside the image; rebuild the archive without it",
                                    path);
                return fail_errno(error, "cannot unpack %.400s", path);
        }
        return more;
}

static void date_directories(const struct layer *layer)
{
        list_each (dated, &layer->directories) {
                /* A later entry may have replaced it. */
                scoped_fd int directory =
                        root_open(layer->root, dated->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);

                if (directory >= 0)
                        futimens(directory, dated->times);
        }
}

int layer_unpack(int tar, enum tar_role role, const char *step, int root, struct digest *digest,
                 cloche_error *error)
{
        scoped(layer_release) struct layer layer = { .role = role, .root = root, .parent = -1 };

        TRY(tar_open(&layer.tar, tar, step, error));
        if (!(layer.dropped = json_object()) ||
            (role == TAR_LAYER &&
             (!(layer.additions = json_object()) || note_directory(layer.additions, root, true) < 0)))
                return fail_memory(error);
        TRY(unpack_entries(&layer, error));
        bool is_whole = role == TAR_LAYER || tar_has_end_marker(&layer.tar);
        TRY(tar_finish(&layer.tar, digest, error));
        if (!archive_file_count(layer.tar.archive) && role == TAR_ARCHIVE)
                return fail(error, "it is empty; save or download it again");
        if (!is_whole)
                return fail(error, "it is cut off; save or download it again");
        date_directories(&layer);
        return arena_check(&layer.arena, 0, error);
}
