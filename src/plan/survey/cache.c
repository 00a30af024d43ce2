/* An atlas on disk: a header, the folders and the text. A file is replaced in one step, so concurrent
 * launches need no lock: each reads a whole one, and checks all that it says. */
#include "plan/survey/atlas.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/path.h"
#include "base/places.h"

#define CACHE_FOLDER "folders"
#define SIZE_LIMIT (32 * MIB) /* of all files together */

enum {
        FORMAT = 2,
        MOST_FILES = 64,
};

struct header {
        uint64_t folders_size, text_size, checksum;
};

/* Against accidents only, such as a file that a crash has left half written. */
static uint64_t mix(uint64_t sum, struct bytes data)
{
        for (size_t at = 0; at < data.size; at += sizeof sum) {
                uint64_t word = 0;

                if (data.size - at >= sizeof word)
                        memcpy(&word, data.data + at, sizeof word);
                else
                        memcpy(&word, data.data + at, data.size - at);
                sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
                sum ^= sum >> 32;
        }
        return sum + data.size;
}

/* An atlas is valid for one root and one list of patterns. If two roots get the same key, each merely finds
 * that all folders have changed. */
uint64_t atlas_key(const char *root, const char *const *patterns, bool has_census)
{
        uint64_t key = mix(mix(FORMAT, bytes_of(CLOCHE_VERSION)), bytes_of(root));

        for (const char *const *pattern = patterns; *pattern; pattern++)
                key = mix(key, bytes_of(*pattern));
        return has_census ? mix(key, bytes_of("census")) : key;
}

static const char *file_of(struct arena *arena, uint64_t key)
{
        return arena_format(arena, CACHE_FOLDER "/%016" PRIx64, key);
}

static uint64_t checksum(const struct atlas *atlas)
{
        return mix(mix(FORMAT, buffer_bytes(&atlas->folders)), buffer_bytes(&atlas->text));
}

/* With room to grow, or the first folder that is read again would have it all copied. */
static bool read_part(int file, uint64_t size, struct buffer *part)
{
        char *room = size <= SIZE_LIMIT ? buffer_reserve(part, 2 * size) : NULL;

        if (!room || read(file, room, size) != (ssize_t)size)
                return false;
        buffer_commit(part, size);
        return true;
}

/* Each offset lies inside, and children come after their parent, so that a walk ends. */
static bool is_well_formed(const struct atlas *atlas)
{
        size_t count = atlas_count(atlas), next_child = 1;

        for (size_t i = 0; i < count; i++) {
                const struct folder *folder = atlas_folder(atlas, i);

                if ((size_t)folder->path + folder->name_start >= atlas->text.size ||
                    folder->name_start >= PATH_MAX ||
                    (size_t)folder->names + folder->names_size > atlas->text.size ||
                    (size_t)folder->marks + folder->marks_size > atlas->text.size ||
                    folder->first_child != next_child || next_child <= i)
                        return false;
                next_child += folder->child_count;
        }
        return next_child == count && atlas->folders.size % sizeof(struct folder) == 0;
}

void atlas_load(struct atlas *atlas, uint64_t key)
{
        scoped(arena_release) struct arena arena = { 0 };
        scoped_fd int place = place_open_runtime(&arena, false);
        scoped_fd int file = place < 0 ? -1
                                       : open_resolving(place, file_of(&arena, key), O_RDONLY | O_NONBLOCK,
                                                        RESOLVE_NO_SYMLINKS);
        struct header header;

        if (file < 0 || read(file, &header, sizeof header) != sizeof header)
                return;
        if (!read_part(file, header.folders_size, &atlas->folders) ||
            !read_part(file, header.text_size, &atlas->text) || header.checksum != checksum(atlas) ||
            !is_well_formed(atlas)) {
                atlas_release(atlas);
                *atlas = (struct atlas){ 0 };
        }
}

/* Copies what the root leads to, level by level. */
static void compact(const struct atlas *atlas, struct atlas *copy)
{
        buffer_append(&copy->folders, atlas_folder(atlas, 0), sizeof(struct folder));
        for (size_t i = 0; i < atlas_count(copy); i++) {
                struct folder *folder = atlas_folder(copy, i), old = *folder;
                const char *path = atlas->text.data + old.path;

                folder->first_child = (uint32_t)atlas_count(copy);
                folder->path = (uint32_t)copy->text.size;
                buffer_append(&copy->text, path, strlen(path) + 1);
                folder->names = (uint32_t)copy->text.size;
                buffer_append(&copy->text, atlas->text.data + old.names, old.names_size);
                folder->marks = (uint32_t)copy->text.size;
                buffer_append(&copy->text, atlas->text.data + old.marks, old.marks_size);
                buffer_append(&copy->folders, atlas_folder(atlas, old.first_child),
                              old.child_count * sizeof old);
        }
}

struct cached {
        const char *name;
        int64_t written;
        size_t size;
};

static int newest_first(const void *left, const void *right)
{
        const struct cached *a = left, *b = right;

        return (a->written < b->written) - (a->written > b->written);
}

/* Removes the oldest files, until one more of `size` bytes is within the limits. */
static void make_room(struct arena *arena, size_t size)
{
        scoped_dir DIR *listing = opendir(path_join(arena, place_for_runtime(arena), CACHE_FOLDER));
        LIST(struct cached) files = { 0 };
        struct stat status;

        if (!listing)
                return;
        for (struct dirent *entry; (entry = readdir(listing));)
                if (fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                    S_ISREG(status.st_mode))
                        list_add(arena, &files,
                                 (struct cached){ arena_string(arena, entry->d_name),
                                                  nanoseconds_of(status.st_mtim), (size_t)status.st_size });
        list_sort(&files, newest_first);
        list_each (file, &files)
                if ((size += file->size) > SIZE_LIMIT || file - files.items >= MOST_FILES - 1)
                        unlinkat(dirfd(listing), file->name, 0);
}

/* A write past the caller's limit would end it with SIGXFSZ. */
static bool may_write(size_t size)
{
        struct rlimit limit;

        return size <= SIZE_LIMIT && getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

void atlas_save(const struct atlas *atlas, uint64_t key)
{
        scoped(arena_release) struct arena arena = { 0 };
        scoped_fd int place = place_open_runtime(&arena, true);
        scoped_atlas struct atlas copy = { 0 };
        scoped_buffer struct buffer content = { 0 };

        if (place < 0 ||
            make_private_directories(&arena, path_join(&arena, place_for_runtime(&arena), CACHE_FOLDER)) < 0)
                return;
        compact(atlas, &copy);
        buffer_append(&content, &(struct header){ copy.folders.size, copy.text.size, checksum(&copy) },
                      sizeof(struct header));
        buffer_append(&content, copy.folders.data, copy.folders.size);
        buffer_append(&content, copy.text.data, copy.text.size);
        if (copy.folders.exhausted || copy.text.exhausted || content.exhausted || !may_write(content.size))
                return;
        make_room(&arena, content.size);
        write_file_atomically(place, file_of(&arena, key), buffer_bytes(&content), &(cloche_error){ 0 });
}
