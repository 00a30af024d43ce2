/* One file in the format of git's index, which a worker may have written. A search reads only the parts that
 * it needs, and remembers its way for the next. */
#pragma once

#include "base/arena.h"

enum {
        GIT_HASH_LIMIT = 32,
        GIT_STATUS_SIZE = 40,

        /* An entry's flags, with the extended ones in the upper half. */
        GIT_ENTRY_SIDE = 0x3000, /* of an unfinished merge */
        GIT_ENTRY_ASSUMED = 0x8000,
        GIT_ENTRY_INTENDED = 0x2000 << 16,
        GIT_ENTRY_SKIPPED = 0x4000 << 16,
};

struct git_entry {
        const char *name;
        uint32_t mode; /* S_IFDIR for a directory outside a sparse checkout, whose name ends with a slash */
        unsigned char hash[GIT_HASH_LIMIT];
        uint32_t flags;
        unsigned char status[GIT_STATUS_SIZE]; /* the file's times, inode, mode and size, as stored */
};

typedef LIST(struct git_entry) git_entry_list;

static inline uint32_t number_at(const unsigned char *bytes)
{
        return (uint32_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

/* NULL with errno set, which is ENOENT if there is none. The memory is the arena's. */
struct index_file *index_file_open(struct arena *arena, const char *path, size_t hash_size);
void index_file_close(struct index_file *index);

/* The first entry whose name is `name` or sorts after it, or NULL. It lasts until the next call. */
const struct git_entry *index_file_find(struct index_file *index, const char *name);

/* Appends every entry, unless the file is damaged. */
bool index_file_read_all(struct index_file *index, git_entry_list *entries);

/* After index_file_read_all: the extension with this four-letter signature, or nothing. */
struct bytes index_file_extension(struct index_file *index, const char *signature);
