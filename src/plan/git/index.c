/* Asks git's index whether it lists a file. Whatever is in doubt counts as not listed. */
#include "plan/steps.h"

#include <limits.h>

#include "base/lookup.h"
#include "base/path.h"
#include "base/untrusted.h"
#include "plan/git/config.h"

enum {
        HEADER_SIZE = 12,
        MODE_OFFSET = 24,
        STAT_SIZE = 40,
        SHA1_SIZE = 20,
        SHA256_SIZE = 32,
        FLAGS_SIZE = 2,
        EXTENDED_FLAG = 0x40, /* in the first byte of the flags */
        NAME_SIZE_MASK = 0xfff,
        ALIGNMENT = 8,
        CONVINCING_RUN = 4,
        ENTRY_LIMIT = STAT_SIZE + SHA256_SIZE + 2 * FLAGS_SIZE + PATH_MAX + ALIGNMENT,
};

struct index {
        struct arena *arena;
        int file;
        size_t hash_size;
        bool compresses_names;
        size_t origin;     /* of the window in the file */
        size_t start, end; /* of what is read and not yet used */
        unsigned char window[4 * ENTRY_LIMIT];

        /* The current entry. */
        const unsigned char *hash;
        char name[NAME_SIZE_MASK + 1];
        size_t name_size;
};

/* Makes the window hold a whole entry, unless the file ends first. */
static size_t refill(struct index *index)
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

static void seek(struct index *index, size_t offset)
{
        if (offset < index->origin || offset > index->origin + index->end) {
                index->origin = offset;
                index->end = 0;
        }
        index->start = offset - index->origin;
}

static uint32_t number_at(const unsigned char *bytes)
{
        return (uint32_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

/* A file, a program, a link, a submodule, or a directory outside a sparse checkout. */
static bool is_git_mode(uint32_t mode)
{
        return mode == 0100644 || mode == 0100755 || mode == 0120000 || mode == 0160000 || mode == 040000;
}

/* In version 4 a name starts with how much of the previous one to drop: two digits, for any path. */
static size_t read_dropped_size(const unsigned char *entry, size_t *used)
{
        size_t size = entry[*used] & 0x7f;

        if (entry[(*used)++] & 0x80)
                size = entry[*used] & 0x80 ? SIZE_MAX : (size + 1) << 7 | entry[(*used)++];
        return size;
}

static bool read_entry(struct index *index)
{
        size_t available = refill(index), used = STAT_SIZE + index->hash_size;
        const unsigned char *entry = index->window + index->start;

        /* The checksum at the end of the file makes this hold for the last entry too. */
        if (available < used + 2 * FLAGS_SIZE + ALIGNMENT || !is_git_mode(number_at(entry + MODE_OFFSET)))
                return false;
        size_t stated_size = (entry[used] << 8 | entry[used + 1]) & NAME_SIZE_MASK;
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
        index->hash = entry + STAT_SIZE;
        index->start += size;
        return true;
}

/* Nothing marks where an entry starts. But a run of them can only be read from a true start, or by falling
 * into step with one. Stops behind the run. */
static bool read_run_near(struct index *index, size_t offset)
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

/* Bisects the sorted entries for one that comes shortly before `name`. */
static size_t offset_before(struct index *index, size_t file_size, const char *name)
{
        size_t low = HEADER_SIZE, high = file_size;

        while (low + sizeof index->window < high) {
                size_t middle = low + ((high - low) / 2 & -(size_t)ALIGNMENT);

                if (read_run_near(index, middle) && strcmp(index->name, name) < 0)
                        low = index->origin + index->start;
                else
                        high = middle;
        }
        return low;
}

static bool lists_empty_file(const struct index *index)
{
        char hash[2 * SHA256_SIZE + 1];

        text_hex(index->hash, index->hash_size, hash);
        return same(hash, "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391") ||
               same(hash, "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813");
}

static bool find_entry(struct index *index, size_t file_size, const char *name)
{
        const unsigned char *header = index->window;

        if (refill(index) < HEADER_SIZE || memcmp(header, "DIRC\0\0\0", 7) != 0 || header[7] < 2 ||
            header[7] > 4)
                return false;
        index->compresses_names = header[7] == 4;

        uint32_t count = number_at(header + 8);
        /* A compressed name needs all that come before it. */
        seek(index, index->compresses_names ? HEADER_SIZE : offset_before(index, file_size, name));
        while (count-- && read_entry(index)) {
                int order = strcmp(index->name, name);

                if (order >= 0)
                        return order == 0;
        }
        return false;
}

static bool checkout_tracks(struct arena *arena, const char *checkout, const char *path, bool is_empty)
{
        const char *directory = git_directory(arena, checkout);
        struct stat status;

        const char *common = git_pointer(arena, path_join(arena, directory, "commondir"), "") ?: directory;
        struct git_config config = git_config_read(arena, path_join(arena, common, "config"));
        const char *format = git_config_value(&config, "extensions", "objectformat") ?: "sha1";
        scoped_fd int file = open_regular(arena, path_join(arena, directory, "index"), &status);
        scoped_free struct index *index = malloc(sizeof *index);

        arena->exhausted |= !index;
        if (file < 0 || !index || config.unreadable || !(same(format, "sha1") || same(format, "sha256")))
                return false;
        /* Field by field: most of its pages are never touched. */
        index->arena = arena;
        index->file = file;
        index->hash_size = same(format, "sha1") ? SHA1_SIZE : SHA256_SIZE;
        index->origin = index->start = index->end = index->name_size = 0;
        /* `git add` lists a masked file as empty, which must not lift the mask for the next launch. */
        return find_entry(index, (size_t)status.st_size, path_below(path, checkout) + 1) &&
               (is_empty || !lists_empty_file(index));
}

bool git_tracks(struct plan *plan, const char *path)
{
        struct arena *arena = &plan->arena;
        struct stat file, entry;

        for (const char *top = path; !same(top, "/") && !arena->exhausted;) {
                top = path_parent(arena, top);
                /* Anybody can make a /tmp/.git. */
                if (look_at(arena, path_join(arena, top, ".git"), &entry))
                        return !arena->exhausted && look_up(arena, path, &file) &&
                               (entry.st_uid == file.st_uid || entry.st_uid == geteuid()) &&
                               checkout_tracks(arena, top, path, S_ISREG(file.st_mode) && !file.st_size);
        }
        return false;
}
