/* What a survey knows of a tree of folders, and keeps for the next one.
 *
 * Adding, removing or renaming an entry sets its folder's ctime, and no call can set a ctime back. So a
 * folder with the same inode and ctime has the same names. The cache lies in a place that no sandbox shows.
 */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"

struct folder {
        uint64_t device, inode;
        int64_t changed;                   /* the ctime in nanoseconds, or 0 if the folder must be read */
        uint32_t path;                     /* in the text: "." for the root, else as in "a/b" */
        uint32_t first_child, child_count; /* the children are sorted by name */
        uint32_t names, names_size;        /* in the text: the files that were found, each with a NUL */
        uint32_t marks, marks_size;        /* in the text: those of all its entries, for a census */
        uint32_t name_start;               /* within the path */
};

/* The root is the first folder. Reading a folder again appends to both buffers, and saving leaves out what
 * that has made unreachable. */
struct atlas {
        struct buffer folders, text;
};

#define scoped_atlas scoped(atlas_release)

static inline struct folder *atlas_folder(const struct atlas *atlas, size_t index)
{
        return (struct folder *)(void *)atlas->folders.data + index;
}

static inline size_t atlas_count(const struct atlas *atlas)
{
        return atlas->folders.size / sizeof(struct folder);
}

static inline int64_t nanoseconds_of(struct timespec time)
{
        return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

static inline void atlas_release(struct atlas *atlas)
{
        buffer_release(&atlas->folders);
        buffer_release(&atlas->text);
}

/* Names the cache of one kind of survey. The arguments are its fields. */
uint64_t atlas_key(const char *root, const char *const *patterns, bool has_census);

/* A cache only saves time, so neither can fail. The atlas stays empty if there is none or it is damaged. */
void atlas_load(struct atlas *atlas, uint64_t key);
void atlas_save(const struct atlas *atlas, uint64_t key);

/* Clears `changed` in each folder that is not as it was. Returns how many are gone. */
size_t atlas_check(struct atlas *atlas, const char *root);
