/* One tmpfs holds the root and every directory and file in memory, each mounted by itself with its own flags.
 * So a launch sets up one file system, and --tmp-size bounds it all together. */
#include "backend/mounts.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "backend/covers.h"
#include "backend/obstacles.h"
#include "base/file.h"
#include "base/path.h"

/* Where the tmpfs waits: a directory that every host has, and from which nothing can be granted. */
#define STAGE "/proc"

enum {
        PLAIN = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
        BYTES_PER_INODE = 1024,
        OWN_INODES = 1024,
        MOST_ATTEMPTS = 100,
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
        unsigned pieces;
        LIST(struct id_map) id_maps;
        mount_list lost; /* covers whose files were not where the plan saw them */
        string_list unsealed;
};

static void builder_release(struct builder *builder)
{
        list_each (map, &builder->id_maps)
                close_fd(&map->namespace);
        close_fd(&builder->store);
        close_fd(&builder->root);
        close_fd(&builder->proc);
        arena_release(&builder->arena);
}

static int set_attributes(int tree, uint64_t attributes, int id_map)
{
        struct mount_attr change = { .attr_set = attributes | (id_map < 0 ? 0 : MOUNT_ATTR_IDMAP),
                                     .userns_fd = id_map < 0 ? 0 : (uint64_t)id_map };

        return mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change);
}

static int clone_tree(int directory, const char *name)
{
        return open_tree(directory, name, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
}

/* `options` are pairs of key and value, ended by NULL. */
static int new_file_system(const char *type, const char *const *options, unsigned attributes)
{
        scoped_fd int context = fsopen(type, FSOPEN_CLOEXEC);

        TRY(context);
        TRY(fsconfig(context, FSCONFIG_SET_STRING, "source", type, 0));
        for (; *options; options += 2)
                TRY(fsconfig(context, FSCONFIG_SET_STRING, options[0], options[1], 0));
        TRY(fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0));
        return fsmount(context, FSMOUNT_CLOEXEC, attributes);
}

static bool is_private(const struct mount *mount)
{
        return mount->target && path_below(mount->target, SANDBOX_PRIVATE_DIRECTORY);
}

/* The mount makes it read-only, and not the mode, which a build would pass on to its copies of the file. */
static int write_piece(int store, const char *name, const char *content)
{
        scoped_fd int file = openat(store, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

        return file < 0 ? -1 : write_all(file, content, strlen(content));
}

/* A new directory or file in the store, as a mount of its own. */
static int new_piece(struct builder *builder, const struct mount *mount)
{
        mode_t mode = is_private(mount) ? 0700 : mount->writable && mount->kind != MOUNT_EMPTY ? 01777 : 0755;
        char name[16];

        snprintf(name, sizeof name, "%u", builder->pieces++);
        TRY(mount->directory ? mkdirat(builder->store, name, mode)
                             : write_piece(builder->store, name, mount->source));
        TRY(account_give(builder->account, builder->store, name));
        return clone_tree(builder->store, name);
}

static int find_id_map(struct builder *builder, uid_t uid, gid_t gid, int *namespace, cloche_error *error)
{
        list_each (map, &builder->id_maps)
                if (map->uid == uid && map->gid == gid) {
                        *namespace = map->namespace;
                        return 0;
                }
        TRY(account_namespace(builder->account, builder->proc, uid, gid, namespace, error));
        list_add(&builder->arena, &builder->id_maps, (struct id_map){ uid, gid, *namespace });
        return arena_check(&builder->arena, 0, error);
}

static int clone_from_host(struct builder *builder, const struct mount *mount, const char *path, int *tree,
                           cloche_error *error)
{
        /* A device stays writable on a read-only mount, but its mode and times do not. */
        uint64_t attributes = (mount->kind == MOUNT_DEVICE ? MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC : PLAIN) |
                              (mount->writable ? 0 : MOUNT_ATTR_RDONLY);
        scoped_fd int source = open_canonical(AT_FDCWD, path);
        struct stat owner;
        int id_map = -1;

        if (source < 0 || (*tree = clone_tree(source, "")) < 0)
                return fail_errno(error, "cannot show %s", path);
        if (mount->granted && builder->account->maps_grants) {
                if (fstat(source, &owner) < 0)
                        return fail_errno(error, "cannot show %s", path);
                TRY(find_id_map(builder, owner.st_uid, owner.st_gid, &id_map, error));
        }
        if (set_attributes(*tree, attributes, id_map) == 0)
                return 0;
        if (id_map < 0)
                return fail_errno(error, "cannot show %s", path);
        error_set(error, errno, "cannot make %s the worker's own with an ID-mapped mount", path);
        return fail_advising(error, "pick the worker's user on the host with --user UID[:GID]");
}

static int make_tree(struct builder *builder, const struct mount *mount, int point, int *tree,
                     cloche_error *error)
{
        const char *on_disk = mount->kind == MOUNT_PRIVATE ? builder->order->private_on_disk : NULL;

        if (on_disk || mount->kind == MOUNT_BIND || mount->kind == MOUNT_DEVICE)
                return clone_from_host(builder, mount, on_disk ? on_disk : mount->source, tree, error);

        if (mount->kind == MOUNT_REBIND || mount->kind == MOUNT_PIN)
                *tree = clone_tree(point, "");
        else if (mount->kind == MOUNT_PROC)
                *tree = fcntl(builder->proc, F_DUPFD_CLOEXEC, 0);
        else if (mount->kind == MOUNT_TERMINALS)
                *tree = new_file_system("devpts",
                                        (const char *[]){ "ptmxmode", "0666", "mode", "0620", NULL },
                                        MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
        else
                *tree = new_piece(builder, mount);
        if (*tree < 0 || (!mount->writable && mount->kind != MOUNT_PIN &&
                          set_attributes(*tree, MOUNT_ATTR_RDONLY, -1) < 0))
                return fail_errno(error, "cannot make %s in the sandbox", mount->target);
        return 0;
}

static int create_entry(const struct builder *builder, int parent, const char *name,
                        const struct mount *mount, bool is_parent)
{
        mode_t mode = is_private(mount) ? 0700 : 0755;

        if (is_parent || mount->directory)
                TRY(mkdirat(parent, name, mode));
        else if (mount->kind == MOUNT_LINK)
                TRY(symlinkat(mount->source, parent, name));
        else
                TRY(mknodat(parent, name, S_IFREG | 0444, 0));
        return account_give(builder->account, parent, name);
}

/* Creates `path`, and its parents if they are missing. */
static int create_path(struct builder *builder, const char *path, const struct mount *mount, bool is_parent)
{
        const char *parent_path = path_parent(&builder->arena, path);

        if (same(parent_path, "/"))
                return create_entry(builder, builder->root, path_name(path), mount, is_parent);

        scoped_fd int parent = open_canonical(builder->root, parent_path + 1);
        if (parent < 0 && errno == ENOENT && create_path(builder, parent_path, mount, true) == 0)
                parent = open_canonical(builder->root, parent_path + 1);
        return parent < 0 ? -1 : create_entry(builder, parent, path_name(path), mount, is_parent);
}

/* Mounts come parents first, so `outermost` need only remember one target. */
static bool lies_on_root(const struct mount *mount, const char **outermost)
{
        if (*outermost && path_below(mount->target, *outermost))
                return false;
        *outermost = mount->target;
        return true;
}

static int create_mount_point(struct builder *builder, const struct mount *mount, cloche_error *error)
{
        if (create_path(builder, mount->target, mount, false) < 0)
                return fail_errno(error, "cannot make %s in the sandbox", mount->target);
        return 0;
}

static int attach_to(struct builder *builder, const struct mount *mount, int point, cloche_error *error)
{
        scoped_fd int tree = -1;

        if (point < 0)
                return fail_errno(error, "cannot mount on %s", mount->target);
        TRY(make_tree(builder, mount, point, &tree, error));
        if (move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
                return fail_errno(error, "cannot mount on %s", mount->target);
        return 0;
}

static bool is_removed(int point)
{
        struct stat status;

        return fstat(point, &status) == 0 && status.st_nlink == 0;
}

/* The host may replace the file even after it was opened, and the kernel mounts nothing on a removed one. */
static int attach_cover(struct builder *builder, struct mount cover, cloche_error *error)
{
        for (int attempt = 1;; attempt++) {
                scoped_fd int point =
                        cover_open(&builder->arena, builder->root, cover.target + 1, &cover, &builder->lost);

                if (point < 0 && errno == ENOENT)
                        return 0;
                if (attach_to(builder, &cover, point, error) == 0)
                        return 0;
                if (point < 0 || attempt == MOST_ATTEMPTS || (errno != ENOENT && !is_removed(point)))
                        return -1;
        }
}

static int attach(struct builder *builder, struct mount mount, bool holds_next, cloche_error *error)
{
        if (mount.kind == MOUNT_LINK)
                return 0;
        /* It stays writable until its mount points are made. */
        if (mount.kind == MOUNT_EMPTY && holds_next) {
                mount.writable = true;
                list_add(&builder->arena, &builder->unsealed, mount.target);
        }
        /* The host's root needs no capability to write to /proc/sys or /proc/sysrq-trigger. */
        if (mount.kind == MOUNT_PROC && builder->account->is_host_root)
                list_add(&builder->arena, &builder->unsealed, mount.target);
        if (lies_on_host(&mount))
                return attach_cover(builder, mount, error);

        scoped_fd int point = open_canonical(builder->root, mount.target + 1);
        return attach_to(builder, &mount, point, error);
}

static int follow_lost_covers(struct builder *builder, cloche_error *error)
{
        for (int attempt = 0; builder->lost.count; attempt++) {
                mount_list moved = { 0 };

                if (attempt == MOST_ATTEMPTS)
                        return fail(error, "cannot cover %s: it keeps being renamed",
                                    builder->lost.items->covered);
                TRY(covers_follow(&builder->arena, &builder->order->mounts, &builder->lost, &moved, error));
                builder->lost.count = 0;
                list_each (cover, &moved)
                        TRY(attach_cover(builder, *cover, error));
        }
        return 0;
}

static int attach_all(struct builder *builder, cloche_error *error)
{
        const mount_list *mounts = &builder->order->mounts;
        const char *outermost = NULL;

        list_each (mount, mounts) {
                bool was_created = builder->order->image.root && lies_on_root(mount, &outermost);
                bool holds_next = mount + 1 < mounts->items + mounts->count &&
                                  path_below(mount[1].target, mount->target);

                if (mount->create && !was_created)
                        TRY(create_mount_point(builder, mount, error));
                TRY(attach(builder, *mount, holds_next, error));
        }
        return follow_lost_covers(builder, error);
}

/* Both ways: what the host mounts later would arrive writable. */
static int stop_propagation(cloche_error *error)
{
        if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0)
                return 0;
        error_set(error, errno, "cannot separate the sandbox's mounts from the host's");
        return fail_for_namespaces(error);
}

static int create_proc(struct builder *builder, cloche_error *error)
{
        builder->proc = new_file_system("proc", (const char *[]){ NULL }, PLAIN | MOUNT_ATTR_NOEXEC);
        if (builder->proc >= 0)
                return 0;
        error_set(error, errno, "cannot mount a fresh /proc");
        return fail_for_proc(error);
}

static int create_root(struct builder *builder, cloche_error *error)
{
        uint64_t limit = builder->order->supervisor.limits[LIMIT_TMP_SIZE];
        char size[24], inodes[24];

        snprintf(size, sizeof size, "%" PRIu64, limit);
        /* An empty file takes memory too. */
        snprintf(inodes, sizeof inodes, "%" PRIu64,
                 limit / BYTES_PER_INODE + OWN_INODES + 8 * builder->order->mounts.count);
        builder->store = new_file_system(
                "tmpfs", (const char *[]){ limit ? "size" : NULL, size, "nr_inodes", inodes, NULL }, PLAIN);
        if (builder->store < 0 ||
            move_mount(builder->store, "", AT_FDCWD, STAGE, MOVE_MOUNT_F_EMPTY_PATH) < 0 ||
            (builder->root = new_piece(builder, &(struct mount){ .directory = true })) < 0 ||
            move_mount(builder->root, "", builder->store, "0", MOVE_MOUNT_F_EMPTY_PATH) < 0)
                return fail_errno(error, "cannot make the sandbox's root");
        return 0;
}

/* A path of our own needs no quoting among the overlay's options, and can be ID-mapped. */
static int stage_image(struct builder *builder, cloche_error *error)
{
        const struct mount stored = { .kind = MOUNT_BIND, .granted = true };
        scoped_fd int tree = -1;

        TRY(clone_from_host(builder, &stored, builder->order->image.root, &tree, error));
        if (mkdirat(builder->store, "image", 0700) < 0 ||
            move_mount(tree, "", builder->store, "image", MOVE_MOUNT_F_EMPTY_PATH) < 0)
                return fail_errno(error, "cannot show the image");
        return 0;
}

/* The root so far becomes the upper of two layers, with the mount points that the image lacks. Neither layer
 * is writable, so nothing can reach the stored files and the tmpfs needs no extended attributes. */
static int lay_root_over_image(struct builder *builder, cloche_error *error)
{
        bool is_container = same(builder->order->image.root, "/");
        const char *layers = is_container ? STAGE "/0:/" : STAGE "/0:" STAGE "/image", *outermost = NULL;

        list_each (mount, &builder->order->mounts)
                if (lies_on_root(mount, &outermost))
                        TRY(create_mount_point(builder, mount, error));
        if (!is_container)
                TRY(stage_image(builder, error));
        scoped_fd int upper = take_fd(&builder->root);
        builder->root = new_file_system("overlay", (const char *[]){ "lowerdir", layers, NULL }, PLAIN);
        if (builder->root >= 0 &&
            move_mount(builder->root, "", upper, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0)
                return 0;
        error_set(error, errno, "cannot mount the image as an overlay");
        return fail_advising(error,
                             "the kernel needs overlayfs, and CLOCHE_HOME a file system that it accepts");
}

/* Only this mount, and not those below it. */
static int seal(const struct builder *builder, const char *target, cloche_error *error)
{
        struct mount_attr change = { .attr_set = MOUNT_ATTR_RDONLY };

        if (mount_setattr(builder->root, target + 1, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, &change,
                          sizeof change) < 0)
                return fail_errno(error, "cannot make %s read-only", target);
        return 0;
}

static int seal_own_directories(const struct builder *builder, cloche_error *error)
{
        list_each (target, &builder->unsealed)
                TRY(seal(builder, *target, error));
        return seal(builder, "/", error);
}

/* The old root ends up on top of the new one, from where it is taken off. */
static int pivot_into(int root, cloche_error *error)
{
        if (fchdir(root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0)
                return fail_errno(error, "cannot enter the sandbox's root");
        return 0;
}

int enter_view(const struct order *order, int *user_namespace, cloche_error *error)
{
        const struct account *account = &order->account;
        scoped(builder_release) struct builder builder = { order, account, .store = -1, .root = -1,
                                                           .proc = -1 };
        int namespace;

        TRY(stop_propagation(error));
        TRY(create_proc(&builder, error));
        TRY(create_root(&builder, error));
        if (order->image.root)
                TRY(arena_check(&builder.arena, lay_root_over_image(&builder, error), error));
        TRY(arena_check(&builder.arena, attach_all(&builder, error), error));
        if (account->route == ROUTE_PRIVILEGED) {
                TRY(find_id_map(&builder, account->inner_uid, account->inner_gid, &namespace, error));
                if ((*user_namespace = fcntl(namespace, F_DUPFD_CLOEXEC, 0)) < 0)
                        return fail_errno(error, "cannot create a user namespace");
        }
        TRY(seal_own_directories(&builder, error));
        /* Last: until now, the host's paths are still needed as sources. */
        return pivot_into(builder.root, error);
}
