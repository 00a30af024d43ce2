/* Asks git's index whether it lists a file. Whatever is in doubt counts as not listed. */
#include "plan/steps.h"

#include <limits.h>

#include "base/lookup.h"
#include "base/path.h"
#include "plan/git_config.h"
#include "plan/untrusted.h"

enum {
        HEADER_SIZE = 12,
        STAT_SIZE = 40,
        SHA1_SIZE = 20,
        SHA256_SIZE = 32,
        FLAGS_SIZE = 2,
        EXTENDED_FLAG = 0x40, /* in the first byte of the flags */
        ALIGNMENT = 8,
        ENTRY_LIMIT = STAT_SIZE + SHA256_SIZE + 2 * FLAGS_SIZE + PATH_MAX + ALIGNMENT,
};

struct index {
        struct arena *arena;
        int file;
        size_t hash_size;
        bool compresses_names;
        size_t start, end; /* of what is read and not yet used */
        unsigned char window[4 * ENTRY_LIMIT];

        /* The current entry. */
        const unsigned char *hash;
        char name[PATH_MAX];
        size_t name_size;
};

/* Makes the window hold a whole entry, unless the file ends first. */
static size_t refill(struct index *index)
{
        if (index->end - index->start < ENTRY_LIMIT) {
                memmove(index->window, index->window + index->start, index->end -= index->start);
                index->start = 0;
                ssize_t size =
                        read(index->file, index->window + index->end, sizeof index->window - index->end);
                index->end += looked_up(index->arena, size >= 0) ? (size_t)size : 0;
        }
        return index->end - index->start;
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
        if (available < used + 2 * FLAGS_SIZE + ALIGNMENT)
                return false;
        used += entry[used] & EXTENDED_FLAG ? 2 * FLAGS_SIZE : FLAGS_SIZE;
        size_t dropped = index->compresses_names ? read_dropped_size(entry, &used) : index->name_size;
        size_t added = strnlen((const char *)entry + used, available - used),
               kept = index->name_size - dropped;
        size_t size =
                index->compresses_names ? used + added + 1 : (used + added + ALIGNMENT) & -(size_t)ALIGNMENT;

        if (dropped > index->name_size || kept + added >= sizeof index->name || size > available)
                return false;
        memcpy(index->name + kept, entry + used, added + 1);
        index->name_size = kept + added;
        index->hash = entry + STAT_SIZE;
        index->start += size;
        return true;
}

/* What `git add` makes of a masked file. It must not lift the mask for the next launch. */
static bool lists_empty_file(const struct index *index)
{
        char hash[2 * SHA256_SIZE + 1];

        text_hex(index->hash, index->hash_size, hash);
        return same(hash, "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391") ||
               same(hash, "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813");
}

static bool index_lists(struct index *index, const char *name)
{
        const unsigned char *header = index->window;

        if (refill(index) < HEADER_SIZE || memcmp(header, "DIRC\0\0\0", 7) != 0 || header[7] < 2 ||
            header[7] > 4)
                return false;
        index->compresses_names = header[7] == 4;
        index->start = HEADER_SIZE;

        uint32_t count = (uint32_t)header[8] << 24 | header[9] << 16 | header[10] << 8 | header[11];
        while (count-- && read_entry(index)) {
                int order = strcmp(index->name, name);

                if (order >= 0)
                        return order == 0 && !lists_empty_file(index);
        }
        return false;
}

static bool checkout_tracks(struct arena *arena, const char *checkout, const char *path)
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
        index->start = index->end = index->name_size = 0;
        return index_lists(index, path_below(path, checkout) + 1);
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
                               checkout_tracks(arena, top, path);
        }
        return false;
}
