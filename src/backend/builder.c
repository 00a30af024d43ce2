#include "backend/builder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"

enum {
        BYTES_PER_INODE = 1024,
        OWN_INODES = 1024,
};

static void forget_folder(struct builder *builder)
{
        if (builder->folder.path)
                close_fd(&builder->folder.fd);
        builder->folder.path = NULL;
}

void builder_release(struct builder *builder)
{
        forget_folder(builder);
        list_each (map, &builder->id_maps)
                close_fd(&map->namespace);
        close_fd(&builder->store);
        close_fd(&builder->root);
        close_fd(&builder->proc);
        close_fd(&builder->tied);
        arena_release(&builder->arena);
}

int set_attributes(int tree, uint64_t attributes, int id_map)
{
        struct mount_attr change = { .attr_set = attributes | (id_map < 0 ? 0 : MOUNT_ATTR_IDMAP),
                                     .userns_fd = id_map < 0 ? 0 : (uint64_t)id_map };

        return mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change);
}

int clone_tree(int directory, const char *name)
{
        return open_tree(directory, name, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
}

int new_file_system(const char *type, const char *const *options, unsigned attributes)
{
        scoped_fd int context = fsopen(type, FSOPEN_CLOEXEC);

        TRY(context);
        TRY(fsconfig(context, FSCONFIG_SET_STRING, "source", type, 0));
        for (; *options; options += 2)
                TRY(fsconfig(context, options[1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, options[0],
                             options[1], 0));
        TRY(fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0));
        return fsmount(context, FSMOUNT_CLOEXEC, attributes);
}

static bool is_private(const struct mount *mount)
{
        return mount->target && path_below(mount->target, SANDBOX_PRIVATE_DIRECTORY);
}

/* The file has a writable mode, since a build would pass the mode on to its copies. The mount makes it
 * read-only. */
int write_piece(int store, const char *name, const char *content)
{
        scoped_fd int file = openat(store, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

        return file < 0 ? -1 : write_all(file, content, strlen(content));
}

int new_piece(struct builder *builder, const struct mount *mount)
{
        mode_t mode = is_private(mount) ? 0700 : mount->writable && mount->kind != MOUNT_EMPTY ? 01777 : 0755;
        char name[16];

        snprintf(name, sizeof name, "%u", builder->pieces++);
        TRY(mount->directory ? mkdirat(builder->store, name, mode)
                             : write_piece(builder->store, name, mount->source));
        TRY(account_give(builder->account, builder->store, name));
        return clone_tree(builder->store, name);
}

int find_id_map(struct builder *builder, uid_t uid, gid_t gid, int *namespace, cloche_error *error)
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

const char *layer_name(struct builder *builder, unsigned layer)
{
        return arena_format(&builder->arena, "layer-%u", layer);
}

int clone_from_host(struct builder *builder, const struct mount *mount, const char *path, int *tree,
                    cloche_error *error)
{
        /* A device stays writable on a read-only mount, but its mode and times do not. */
        uint64_t attributes = (mount->kind == MOUNT_DEVICE ? MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC : PLAIN) |
                              (mount->writable ? 0 : MOUNT_ATTR_RDONLY);
        const struct layered *staged = &mount->staged;
        scoped_fd int source =
                staged->layer ? open_canonical(builder->store,
                                               path_join(&builder->arena, layer_name(builder, staged->layer),
                                                         staged->path))
                              : open_canonical(AT_FDCWD, path);
        struct stat owner;
        int id_map = -1;

        if (source < 0 || (*tree = clone_tree(source, "")) < 0)
                return fail_errno(error, "cannot show %s", path);
        /* An overlay lies over directories that are mapped already. */
        if (mount->granted && builder->account->maps_grants && !staged->layer) {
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
        mode_t mode = is_private(mount) ? 0700 : mount->kind == MOUNT_FOLDER && !is_parent ? 01777 : 0755;

        if (is_parent || mount->directory)
                TRY(mkdirat(parent, name, mode));
        else if (mount->kind == MOUNT_LINK)
                TRY(symlinkat(mount->source, parent, name));
        else
                TRY(mknodat(parent, name, S_IFREG | 0444, 0));
        return account_give(builder->account, parent, name);
}

int open_point(const struct builder *builder, const char *target)
{
        return builder->renews ? openat(builder->root, target + 1, O_PATH | O_NOFOLLOW | O_CLOEXEC)
                               : open_canonical(builder->root, target + 1);
}

/* The descriptor stays the builder's. */
static int open_folder(struct builder *builder, const char *path)
{
        if (same(path, "/"))
                return builder->root;
        if (builder->folder.path && builder->folder.root == builder->root && same(builder->folder.path, path))
                return builder->folder.fd;
        forget_folder(builder);
        TRY(builder->folder.fd = open_point(builder, path));
        builder->folder.path = path;
        builder->folder.root = builder->root;
        return builder->folder.fd;
}

/* Creates `path`, and its parents if they are missing. */
static int create_path(struct builder *builder, const char *path, const struct mount *mount, bool is_parent)
{
        const char *parent_path = path_parent(&builder->arena, path);
        int parent = open_folder(builder, parent_path);

        if (parent < 0 && errno == ENOENT && create_path(builder, parent_path, mount, true) == 0)
                parent = open_folder(builder, parent_path);
        return parent < 0 ? -1 : create_entry(builder, parent, path_name(path), mount, is_parent);
}

int create_mount_point(struct builder *builder, const struct mount *mount, cloche_error *error)
{
        if (create_path(builder, mount->target, mount, false) < 0)
                return fail_errno(error, "cannot make %s in the sandbox", mount->target);
        return 0;
}

int attach_to(struct builder *builder, const struct mount *mount, int point, cloche_error *error)
{
        scoped_fd int tree = -1;

        if (point < 0)
                return fail_errno(error, "cannot mount on %s", mount->target);
        if (builder->folder.path && path_below(builder->folder.path, mount->target))
                forget_folder(builder);
        TRY(make_tree(builder, mount, point, &tree, error));
        if (move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
                return fail_errno(error, "cannot mount on %s", mount->target);
        return 0;
}

int create_proc(struct builder *builder, cloche_error *error)
{
        builder->proc = new_file_system("proc", (const char *[]){ NULL }, PLAIN | MOUNT_ATTR_NOEXEC);
        if (builder->proc >= 0)
                return 0;
        error_set(error, errno, "cannot mount a fresh /proc");
        return fail_for_proc(error);
}

static size_t count_veiled(const struct order *order)
{
        size_t count = 0;

        list_each (layer, &order->layers)
                list_each (entry, &layer->veil)
                        for (const char *slash = entry->path; slash; slash = strchr(slash + 1, '/'))
                                count++;
        return count;
}

int create_store(struct builder *builder, cloche_error *error)
{
        uint64_t limit = builder->order->supervisor.limits[LIMIT_TMP_SIZE];
        char size[24], inodes[24];

        snprintf(size, sizeof size, "%" PRIu64, limit);
        /* An empty file takes memory too. */
        snprintf(inodes, sizeof inodes, "%" PRIu64,
                 limit / BYTES_PER_INODE + OWN_INODES + 8 * builder->order->mounts.count +
                         count_veiled(builder->order));
        builder->store = new_file_system(
                "tmpfs", (const char *[]){ limit ? "size" : NULL, size, "nr_inodes", inodes, NULL }, PLAIN);
        if (builder->store < 0 ||
            move_mount(builder->store, "", AT_FDCWD, STAGE, MOVE_MOUNT_F_EMPTY_PATH) < 0)
                return fail_errno(error, "cannot make the sandbox's memory");
        return 0;
}

int seal(const struct builder *builder, const char *target, cloche_error *error)
{
        struct mount_attr change = { .attr_set = MOUNT_ATTR_RDONLY };

        if (mount_setattr(builder->root, target + 1, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, &change,
                          sizeof change) < 0)
                return fail_errno(error, "cannot make %s read-only", target);
        return 0;
}
