#include "plan/git/index_file.h"

#include <limits.h>

#include "base/file.h"
#include "base/untrusted.h"

#define INDEX_LIMIT (1024 * MIB)

enum {
        HEADER_SIZE = 12,
        MODE_OFFSET = 24,
        FLAGS_SIZE = 2,
        EXTENDED_FLAG = 0x40, /* in the first byte of the flags */
        NAME_SIZE_MASK = 0xfff,
        ALIGNMENT = 8,
        CONVINCING_RUN = 4,
        ENTRY_LIMIT = GIT_STATUS_SIZE + GIT_HASH_LIMIT + 2 * FLAGS_SIZE + PATH_MAX + ALIGNMENT,
        WINDOW_SIZE = 4 * ENTRY_LIMIT,
        EXTENSION_HEADER_SIZE = 8,
        MOST_EXTENSIONS = 64,
};

/* A place between two entries that a search has found, and from which a later one can start. */
struct landmark {
        const char *previous_name;
        size_t offset;
};

struct index_file {
        struct arena *arena;
        int file;
        size_t size, hash_size;
        uint32_t count;
        bool compresses_names;
        LIST(struct landmark) landmarks; /* in the file's order */

        size_t origin;     /* of the window in the file */
        size_t start, end; /* of what is read and not yet used */
        unsigned char window[WINDOW_SIZE];

        struct git_entry entry; /* the current one */
        char name[NAME_SIZE_MASK + 1];
        size_t name_size;
};

/* Makes the window hold a whole entry, unless the file ends first. */
static size_t refill(struct index_file *index)
{
        if (index->end - index->start < ENTRY_LIMIT) {
                memmove(index->window, index->window + index->start, index->end -= index->start);
                index->origin += index->start;
                index->start = 0;
                ssize_t size = pread(index->file, index->window + index->end,
                                     sizeof index->window - index->end, (off_t)(index->origin + index->end));
                index->end += looked_up(index->arena, size >= 0) ? (size_t)size : 0;
        }
        return index->end - index->start;
}

static void seek(struct index_file *index, size_t offset)
{
        if (offset < index->origin || offset > index->origin + index->end) {
                index->origin = offset;
                index->end = 0;
        }
        index->start = offset - index->origin;
}

/* A file, a program, a link, a submodule, or a directory outside a sparse checkout. */
static bool is_git_mode(uint32_t mode)
{
        return mode == 0100644 || mode == 0100755 || mode == 0120000 || mode == 0160000 || mode == S_IFDIR;
}

/* In version 4, a name starts with the number of bytes to drop from the previous name. Two bytes of that
 * number are enough for any path. */
static size_t read_dropped_size(const unsigned char *entry, size_t *used)
{
        size_t size = entry[*used] & 0x7f;

        if (entry[(*used)++] & 0x80)
                size = entry[*used] & 0x80 ? SIZE_MAX : (size + 1) << 7 | entry[(*used)++];
        return size;
}

static bool read_entry(struct index_file *index)
{
        size_t available = refill(index), used = GIT_STATUS_SIZE + index->hash_size;
        const unsigned char *entry = index->window + index->start;

        /* The checksum at the end of the file makes this hold for the last entry too. */
        if (available < used + 2 * FLAGS_SIZE + ALIGNMENT || !is_git_mode(number_at(entry + MODE_OFFSET)))
                return false;
        uint32_t stored = number_at(entry + used);
        uint32_t flags = stored >> 16 | (entry[used] & EXTENDED_FLAG ? stored << 16 : 0);
        size_t stated_size = flags & NAME_SIZE_MASK;
        used += entry[used] & EXTENDED_FLAG ? 2 * FLAGS_SIZE : FLAGS_SIZE;
        size_t dropped = index->compresses_names ? read_dropped_size(entry, &used) : index->name_size;
        size_t added = strnlen((const char *)entry + used, available - used),
               kept = index->name_size - dropped;
        size_t size =
                index->compresses_names ? used + added + 1 : (used + added + ALIGNMENT) & -(size_t)ALIGNMENT;

        if (dropped > index->name_size || kept + added != stated_size || size > available)
                return false;
        memcpy(index->name + kept, entry + used, added + 1);
        index->name_size = kept + added;
        index->entry = (struct git_entry){ index->name, number_at(entry + MODE_OFFSET), .flags = flags };
        memcpy(index->entry.status, entry, GIT_STATUS_SIZE);
        memcpy(index->entry.hash, entry + GIT_STATUS_SIZE, index->hash_size);
        index->start += size;
        return true;
}

/* Finds an entry's start near `offset`. Nothing marks a start, but several entries in a row can be read
 * only from a true one. Leaves the position after those entries. */
static bool read_run_near(struct index_file *index, size_t offset)
{
        for (size_t start = offset; start < offset + ENTRY_LIMIT; start += ALIGNMENT) {
                int run = 0;

                seek(index, start);
                while (run < CONVINCING_RUN && read_entry(index))
                        run++;
                if (run == CONVINCING_RUN)
                        return true;
        }
        return false;
}

static size_t position(const struct index_file *index)
{
        return index->origin + index->start;
}

static void add_landmark(struct index_file *index, size_t at)
{
        struct landmark landmark = { arena_string(index->arena, index->name), position(index) };
        size_t count = index->landmarks.count;

        list_add(index->arena, &index->landmarks, landmark);
        if (index->landmarks.count == count)
                return;
        memmove(index->landmarks.items + at + 1, index->landmarks.items + at, (count - at) * sizeof landmark);
        index->landmarks.items[at] = landmark;
}

/* The number of the last landmark that lies before the entries from `name` on. */
static size_t landmark_before(const struct index_file *index, const char *name)
{
        size_t low = 0, high = index->landmarks.count;

        while (low + 1 < high) {
                size_t middle = low + (high - low) / 2;

                *(strcmp(index->landmarks.items[middle].previous_name, name) < 0 ? &low : &high) = middle;
        }
        return low;
}

static size_t end_of_stretch(const struct index_file *index, size_t landmark)
{
        return landmark + 1 < index->landmarks.count ? index->landmarks.items[landmark + 1].offset
                                                     : index->size;
}

/* Bisects the sorted entries until a landmark lies shortly before `name`. */
static size_t close_in(struct index_file *index, size_t landmark, const char *name)
{
        size_t low = index->landmarks.items[landmark].offset, high = end_of_stretch(index, landmark);

        while (low + WINDOW_SIZE < high && !index->arena->exhausted) {
                size_t middle = low + ((high - low) / 2 & -(size_t)ALIGNMENT);
                bool found =
                        read_run_near(index, middle) && position(index) < end_of_stretch(index, landmark);

                if (found)
                        add_landmark(index, landmark + 1);
                if (found && strcmp(index->name, name) < 0) {
                        low = position(index);
                        landmark++;
                } else {
                        high = middle;
                }
        }
        return landmark;
}

static void go_to(struct index_file *index, size_t landmark)
{
        seek(index, index->landmarks.items[landmark].offset);
        index->name_size =
                (size_t)(stpcpy(index->name, index->landmarks.items[landmark].previous_name) - index->name);
}

const struct git_entry *index_file_find(struct index_file *index, const char *name)
{
        size_t landmark = landmark_before(index, name);

        /* A compressed name needs all that come before it. */
        if (!index->compresses_names)
                landmark = close_in(index, landmark, name);
        if (index->arena->exhausted)
                return NULL;
        go_to(index, landmark);
        while (position(index) < end_of_stretch(index, landmark) && read_entry(index)) {
                if (strcmp(index->name, name) >= 0)
                        return &index->entry;
                if (position(index) > index->landmarks.items[landmark].offset + WINDOW_SIZE) {
                        add_landmark(index, ++landmark);
                        if (index->arena->exhausted)
                                return NULL;
                }
        }
        return NULL;
}

bool index_file_read_all(struct index_file *index, git_entry_list *entries)
{
        size_t size_of_names = 0;

        go_to(index, 0);
        for (uint32_t i = 0; i < index->count; i++) {
                if (!read_entry(index) || (size_of_names += index->name_size) > INDEX_LIMIT)
                        return false;
                struct git_entry entry = index->entry;
                entry.name = arena_string(index->arena, entry.name);
                list_add(index->arena, entries, entry);
        }
        return !index->arena->exhausted;
}

struct bytes index_file_extension(struct index_file *index, const char *signature)
{
        for (int i = 0; i < MOST_EXTENSIONS && refill(index) >= EXTENSION_HEADER_SIZE + index->hash_size;
             i++) {
                const unsigned char *header = index->window + index->start;
                size_t start = position(index) + EXTENSION_HEADER_SIZE, size = number_at(header + 4);

                if (start + size > index->size)
                        break;
                if (memcmp(header, signature, 4) == 0) {
                        char *data = arena_allocate(index->arena, size + 1);
                        ssize_t got = data ? pread(index->file, data, size, (off_t)start) : 0;

                        return (struct bytes){ data ?: "",
                                               looked_up(index->arena, got >= 0) ? (size_t)got : 0 };
                }
                seek(index, start + size);
        }
        return bytes_of("");
}

static bool read_header(struct index_file *index)
{
        const unsigned char *header = index->window;

        if (refill(index) < HEADER_SIZE || memcmp(header, "DIRC\0\0\0", 7) != 0 || header[7] < 2 ||
            header[7] > 4)
                return false;
        index->compresses_names = header[7] == 4;
        index->count = number_at(header + 8);
        seek(index, HEADER_SIZE);
        add_landmark(index, 0);
        return index->landmarks.count;
}

struct index_file *index_file_open(struct arena *arena, const char *path, size_t hash_size)
{
        struct stat status;

        /* A link could lead to the index of a repository that its maker cannot read. */
        if (!look_at(arena, path, &status))
                return NULL;
        errno = EINVAL;
        if (!S_ISREG(status.st_mode) || (size_t)status.st_size > INDEX_LIMIT)
                return NULL;

        scoped_fd int file = open_regular(arena, path, &status);
        struct index_file *index = file < 0 ? NULL : arena_allocate(arena, sizeof *index);
        if (!index)
                return NULL;
        index->arena = arena;
        index->file = take_fd(&file);
        index->size = (size_t)status.st_size;
        index->hash_size = hash_size;
        if (read_header(index))
                return index;
        index_file_close(index);
        errno = EINVAL;
        return NULL;
}

void index_file_close(struct index_file *index)
{
        if (index)
                close_fd(&index->file);
}
