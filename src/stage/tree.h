/* Lists a folder that a worker wrote, or one of the host's that may change meanwhile. No link is ever
 * followed, and depth costs no descriptors. Paths start at the folder, and "" is the folder itself. */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "base/buffer.h"

struct tree_entry {
        const char *path;
        mode_t type; /* S_IFCHR in an upper layer is the overlay's mark of a removal */
        /* A folder so deep that a name in it could pass PATH_MAX. What it holds is not listed. */
        bool is_too_deep;
};

struct tree {
        struct arena *arena;
        const char *path;
        int root;
        bool may_unlock; /* lends the owner the right to read what lacks it, until the tree is released */
        LIST(struct tree_entry) entries;  /* in the order of path_compare */
        LIST(struct tree_entry) unlocked; /* with their modes in `type` */
        string_list unsynced;             /* the folders that review/writer.c has changed */
};

#define NO_TREE ((struct tree){ .root = -1 })
#define scoped_tree scoped(tree_release)

int tree_open(struct tree *tree, struct arena *arena, const char *path, cloche_error *error);
void tree_release(struct tree *tree);

/* Appends all that lies below `folder` to the entries. */
int tree_list(struct tree *tree, const char *folder, cloche_error *error);

/* These return -1 with errno set. Opening never blocks. */
int tree_open_entry(struct tree *tree, const char *path, int flags);
int tree_read_link(struct tree *tree, const char *path, const char **text);

/* Appends a regular file, unless it has gone, or fails with EFBIG above `limit` bytes. */
int tree_read(struct tree *tree, const char *path, size_t limit, struct buffer *content, cloche_error *error);

/* The mode is 0 if nothing is there, or if something other than a folder lies on the way. */
int tree_look(struct tree *tree, const char *path, struct statx *status, cloche_error *error);

/* Fails with the path and errno. */
int tree_fail(const struct tree *tree, const char *path, cloche_error *error);

/* As path_join and path_parent, for the paths of a tree. */
const char *tree_join(struct arena *arena, const char *folder, const char *name);
const char *tree_parent(struct arena *arena, const char *path);
bool tree_holds(const char *folder, const char *path);

static inline int64_t nanoseconds_of(struct statx_timestamp time)
{
        return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}
