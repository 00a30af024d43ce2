#include "digest/walk.h"

#include <fcntl.h>
#include <limits.h>
#include <stdalign.h>
#include <sys/stat.h>

#include "base/scoped.h"

enum {
        OPEN_ANCESTORS = 4,
        /* Of a longer path, a message shows the end. */
        SHOWN_PATH_SIZE = 600,
        DIRECTORY_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
};

static const char *node_path(const struct node *node, char path[SHOWN_PATH_SIZE])
{
        char *start = path + SHOWN_PATH_SIZE - 1;

        if (!node->parent)
                return node->name;
        *start = '\0';
        for (;; node = node->parent->node) {
                size_t size = strlen(node->name);

                if (size + strlen(".../") > (size_t)(start - path))
                        return memcpy(start - 3, "...", 3);
                size -= ends_with(node->name, "/");
                start = memcpy(start - size, node->name, size);
                if (!node->parent)
                        return start;
                *--start = '/';
        }
}

int node_fail(const struct node *node, cloche_error *error)
{
        char path[SHOWN_PATH_SIZE];

        return fail_errno(error, "cannot hash %s", node_path(node, path));
}

int fail_special(const char *path, mode_t mode, cloche_error *error)
{
        const char *type = S_ISFIFO(mode) ? "a pipe" : S_ISSOCK(mode) ? "a socket" : "a device";

        return fail(error,
                    "cannot hash %s: it is %s; only regular files, directories and links can be hashed", path,
                    type);
}

static int hash_link(struct node *link, cloche_error *error)
{
        char text[PATH_MAX];
        ssize_t size = readlinkat(link->parent->fd, link->name, text, sizeof text);

        if (size < 0)
                return node_fail(link, error);
        link->digest = digest_bytes((struct bytes){ text, (size_t)size });
        return 0;
}

static int classify(struct node *node, unsigned char type, cloche_error *error)
{
        struct stat status = { .st_mode = DTTOIF(type) };
        char path[SHOWN_PATH_SIZE];

        if (type == DT_UNKNOWN && fstatat(node->parent->fd, node->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
                return node_fail(node, error);
        switch (status.st_mode & S_IFMT) {
        case S_IFREG:
                node->kind = NODE_FILE;
                return 0;
        case S_IFDIR:
                node->kind = NODE_DIRECTORY;
                return 0;
        case S_IFLNK:
                node->kind = NODE_LINK;
                return hash_link(node, error);
        default:
                return fail_special(node_path(node, path), status.st_mode, error);
        }
}

static int add_entry(struct walk *walk, const struct dirent64 *entry, cloche_error *error)
{
        if (same(entry->d_name, ".") || same(entry->d_name, ".."))
                return 0;

        struct node *node = arena_allocate(&walk->arena, sizeof *node);
        if (!node)
                return fail_memory(error);
        node->name = arena_string(&walk->arena, entry->d_name);
        node->parent = walk->current;
        list_add(&walk->arena, &walk->current->entries, node);
        TRY(arena_check(&walk->arena, 0, error));
        return classify(node, entry->d_type, error);
}

static int compare_nodes(const void *a, const void *b)
{
        return strcmp((*(const struct node *const *)a)->name, (*(const struct node *const *)b)->name);
}

static int list_current(struct walk *walk, cloche_error *error)
{
        struct directory *directory = walk->current;
        alignas(struct dirent64) char listing[16 * 1024];
        ssize_t filled;

        while ((filled = getdents64(directory->fd, listing, sizeof listing)) > 0)
                for (char *at = listing; at < listing + filled; at += ((struct dirent64 *)at)->d_reclen)
                        TRY(add_entry(walk, (struct dirent64 *)at, error));
        if (filled < 0)
                return node_fail(directory->node, error);
        if (directory->entries.count)
                qsort(directory->entries.items, directory->entries.count, sizeof(struct node *),
                      compare_nodes);
        return 0;
}

static int close_far_ancestor(struct directory *directory, cloche_error *error)
{
        struct stat status;

        for (int i = 0; directory && i < OPEN_ANCESTORS; i++)
                directory = directory->node->parent;
        if (!directory || directory->fd < 0)
                return 0;
        if (fstat(directory->fd, &status) < 0)
                return node_fail(directory->node, error);
        directory->device = status.st_dev;
        directory->inode = status.st_ino;
        close_fd(&directory->fd);
        return 0;
}

static int descend(struct walk *walk, struct node *node, cloche_error *error)
{
        struct directory *directory = arena_allocate(&walk->arena, sizeof *directory);

        if (!directory)
                return fail_memory(error);
        *directory = (struct directory){ .node = node, .found_before = walk->found_last };
        directory->fd = node->parent ? openat(node->parent->fd, node->name, DIRECTORY_FLAGS | O_NOFOLLOW)
                                     : open(node->name, DIRECTORY_FLAGS);
        if (directory->fd < 0)
                return node_fail(node, error);
        walk->current = walk->found_last = directory;
        TRY(close_far_ancestor(directory, error));
        return list_current(walk, error);
}

static int reopen_parent(const struct directory *child, cloche_error *error)
{
        struct directory *parent = child->node->parent;
        char path[SHOWN_PATH_SIZE];
        struct stat status;

        parent->fd = openat(child->fd, "..", DIRECTORY_FLAGS);
        if (parent->fd < 0 || fstat(parent->fd, &status) < 0)
                return node_fail(parent->node, error);
        if (status.st_dev != parent->device || status.st_ino != parent->inode)
                return fail(error,
                            "cannot hash %s: it was moved meanwhile; try again when the tree is at rest",
                            node_path(child->node, path));
        return 0;
}

static int ascend(struct walk *walk, cloche_error *error)
{
        struct directory *child = walk->current, *parent = child->node->parent;

        if (parent && parent->fd < 0)
                TRY(reopen_parent(child, error));
        close_fd(&child->fd);
        walk->current = parent;
        return 0;
}

int walk_start(struct walk *walk, const char *path, cloche_error *error)
{
        *walk = (struct walk){ .root = { .name = path, .kind = NODE_DIRECTORY } };
        return descend(walk, &walk->root, error);
}

void walk_release(struct walk *walk)
{
        for (struct directory *directory = walk->current; directory; directory = directory->node->parent)
                close_fd(&directory->fd);
        arena_release(&walk->arena);
}

static struct node *next_entry(const struct directory *directory)
{
        return directory->visited < directory->entries.count ? directory->entries.items[directory->visited]
                                                             : NULL;
}

static struct file_run take_files(struct directory *directory, size_t limit)
{
        struct file_run run = { directory, directory->entries.items + directory->visited, 0 };

        for (const struct node *node; run.count < limit && (node = next_entry(directory)); run.count++) {
                if (node->kind != NODE_FILE)
                        break;
                directory->visited++;
        }
        return run;
}

int walk_next(struct walk *walk, size_t limit, struct file_run *run, cloche_error *error)
{
        *run = (struct file_run){ 0 };
        while (walk->current) {
                struct node *node = next_entry(walk->current);

                if (!node) {
                        TRY(ascend(walk, error));
                } else if (node->kind == NODE_FILE) {
                        *run = take_files(walk->current, limit);
                        break;
                } else {
                        walk->current->visited++;
                        if (node->kind == NODE_DIRECTORY)
                                TRY(descend(walk, node, error));
                }
        }
        return 0;
}
