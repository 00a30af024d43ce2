/* Lists a tree of any depth with a few descriptors, and hands out its files to be hashed. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "digest/digest.h"

/* As docs/tree-hash.md spells them. */
enum node_kind {
        NODE_FILE = 'f',
        NODE_EXECUTABLE = 'x',
        NODE_LINK = 'l',
        NODE_DIRECTORY = 'd',
};

struct node {
        const char *name;
        struct directory *parent;
        char kind;
        struct digest digest; /* set by the walk for links only */
};

struct directory {
        struct node *node;
        LIST(struct node *) entries; /* sorted by name */
        size_t visited;
        int fd; /* -1 once the walk has left it, and while it is far below */
        dev_t device;
        ino_t inode;
        struct directory *found_before;
};

struct walk {
        struct arena arena;
        struct node root;
        struct directory *current;
        struct directory *found_last; /* along `found_before`, each directory precedes its parent */
};

/* Neighbours in one directory, which stays open until the next call of walk_next. */
struct file_run {
        const struct directory *directory;
        struct node **files;
        size_t count;
};

int walk_start(struct walk *walk, const char *path, cloche_error *error);
void walk_release(struct walk *walk);

/* Gives up to `limit` regular files, and none at the end. */
int walk_next(struct walk *walk, size_t limit, struct file_run *run, cloche_error *error);

/* Fails with the node's path and errno. */
int node_fail(const struct node *node, cloche_error *error);

/* Refuses a file by its type. */
int fail_special(const char *path, mode_t mode, cloche_error *error);
