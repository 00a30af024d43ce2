/* The steps from which a view is built in this process's mount namespace.
 *
 * One tmpfs, the store, holds the root and every directory and file in memory, each mounted by itself with
 * its own flags. So a launch sets up one file system, and --tmp-size bounds it all together. */
#pragma once

#include <sys/mount.h>

#include "backend/order.h"

/* Where the store is mounted while the view is built. Every host has /proc, and nothing can be granted from
 * it. */
#define STAGE "/proc"

enum {
        PLAIN = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
};

struct id_map {
        uid_t uid;
        gid_t gid;
        int namespace;
};

struct builder {
        const struct order *order;
        const struct account *account;
        struct arena arena;
        int store, root, proc;
        int tied; /* see overlay.c */
        unsigned pieces;
        /* The folder of the last mount point, kept open because the next is often in it too. */
        struct {
                const char *path; /* NULL for none */
                int root, fd;
        } folder;
        LIST(struct id_map) id_maps;
        mount_list lost; /* covers whose files were not where the plan saw them */
        string_list unsealed;
        /* In a copy of a template. The seccomp filter is in force there and refuses openat2, but every mount
         * point lies in a directory that only Cloche has written. */
        bool renews;
};

static inline struct builder builder_for(const struct order *order)
{
        return (struct builder){ order, &order->account, .store = -1, .root = -1, .proc = -1, .tied = -1 };
}

void builder_release(struct builder *builder);

/* These return a descriptor, or -1 with errno set. `options` alternate between a key and its value, which may
 * be NULL, and end with a NULL key. A "piece" is a new directory or file in the store, as a mount of its
 * own. */
int clone_tree(int directory, const char *name);
int new_file_system(const char *type, const char *const *options, unsigned attributes);
int new_piece(struct builder *builder, const struct mount *mount);
int open_point(const struct builder *builder, const char *target);

/* A file in the store that is no mount. Sets errno. */
int write_piece(int store, const char *name, const char *content);

/* Where in the store a layer's overlay is mounted. */
const char *layer_name(struct builder *builder, unsigned layer);

/* Sets the attributes on all the mounts of a tree. `id_map` may be -1. Sets errno. */
int set_attributes(int tree, uint64_t attributes, int id_map);

/* Call create_proc first. The kernel gives a fresh /proc only while another is visible, and the store covers
 * that one. */
int create_proc(struct builder *builder, cloche_error *error);
int create_store(struct builder *builder, cloche_error *error);

int find_id_map(struct builder *builder, uid_t uid, gid_t gid, int *namespace, cloche_error *error);
int clone_from_host(struct builder *builder, const struct mount *mount, const char *path, int *tree,
                    cloche_error *error);
int create_mount_point(struct builder *builder, const struct mount *mount, cloche_error *error);

/* `point` may be -1 with errno set. */
int attach_to(struct builder *builder, const struct mount *mount, int point, cloche_error *error);

/* Makes this mount read-only, and not those below it. */
int seal(const struct builder *builder, const char *target, cloche_error *error);
