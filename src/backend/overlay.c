#include "backend/overlay.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"

/* The directories of one overlay, by their names in the store. Paths of our own need no quoting among its
 * options, and can be ID-mapped. */
struct parts {
        const char *veil, *lower;
        const char *changes; /* holds `upper` and `work`; NULL for a read-only overlay */
};

static const char *name_part(struct builder *builder, unsigned layer, const char *part)
{
        return arena_format(&builder->arena, "layer-%u-%s", layer, part);
}

static int attach_in_store(struct builder *builder, int tree, const char *name)
{
        TRY(mkdirat(builder->store, name, 0700));
        return move_mount(tree, "", builder->store, name, MOVE_MOUNT_F_EMPTY_PATH);
}

static int bind_in_store(struct builder *builder, const char *path, bool writable, const char *name,
                         cloche_error *error)
{
        const struct mount bind = { .kind = MOUNT_BIND, .granted = true, .writable = writable };
        scoped_fd int tree = -1;

        TRY(clone_from_host(builder, &bind, path, &tree, error));
        return attach_in_store(builder, tree, name) < 0 ? fail_errno(error, "cannot show %s", path) : 0;
}

/* An overlay writes in the name of whoever mounted it, and root has no name on an ID-mapped mount, nor may it
 * leave files in a user's stage. This changes the name for the calling thread, and keeps the capabilities
 * that the kernel would drop with it. */
static int write_as(const struct account *account, uid_t uid, gid_t gid)
{
        struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
        struct __user_cap_data_struct held[2] = { 0 };
        int number = errno;

        if (account->route != ROUTE_PRIVILEGED)
                return 0;
        TRY(syscall(SYS_capget, &header, held));
        setfsgid(gid);
        setfsuid(uid);
        errno = number;
        return (int)syscall(SYS_capset, &header, held);
}

static int write_as_worker(const struct builder *builder)
{
        return write_as(builder->account, builder->account->uid, builder->account->gid);
}

static void write_as_self(const struct builder *builder)
{
        write_as(builder->account, geteuid(), getegid());
}

/* Sets errno. Only root has other owners to give. */
static int resemble(const struct builder *builder, int directory, const char *name, const struct stat *model)
{
        if (builder->account->route == ROUTE_PRIVILEGED)
                fchownat(directory, name, model->st_uid, model->st_gid, AT_SYMLINK_NOFOLLOW);
        return fchmodat(directory, name, model->st_mode & 07777, 0);
}

/* A file or folder of the veil stands for the lower one, so it gets that one's mode, owner and times. */
static int copy_status(struct builder *builder, const struct parts *parts, const char *path)
{
        const char *name = path_join(&builder->arena, parts->veil, path);
        scoped_fd int model = open_canonical(builder->store, path_join(&builder->arena, parts->lower, path));
        struct stat status;

        if (model < 0 || fstat(model, &status) < 0)
                return account_give(builder->account, builder->store, name);
        TRY(resemble(builder, builder->store, name, &status));
        return utimensat(builder->store, name, (struct timespec[]){ status.st_atim, status.st_mtim }, 0);
}

static int create_parents(struct builder *builder, const struct parts *parts, const char *path,
                          string_list *created)
{
        const char *parent = path_parent(&builder->arena, path);

        if (same(parent, "/") || !*parent ||
            (created->count && path_below(created->items[created->count - 1], parent)))
                return 0;
        TRY(create_parents(builder, parts, parent, created));
        list_add(&builder->arena, created, parent);
        return mkdirat(builder->store, path_join(&builder->arena, parts->veil, parent), 0755);
}

/* To an overlay, the device 0:0 says that there is nothing of this name in the layers below. */
static int create_veil(struct builder *builder, const struct layer *layer, const struct parts *parts)
{
        string_list created = { 0 };

        TRY(mkdirat(builder->store, parts->veil, 0755));
        list_each (entry, &layer->veil) {
                const char *name = path_join(&builder->arena, parts->veil, entry->path);

                if (entry > layer->veil.items && path_below(entry->path, entry[-1].path))
                        continue;
                TRY(create_parents(builder, parts, entry->path, &created));
                TRY(entry->content ? write_piece(builder->store, name, entry->content)
                                   : mknodat(builder->store, name, S_IFCHR, 0));
                if (entry->content)
                        list_add(&builder->arena, &created, entry->path);
        }
        list_each (path, &created)
                TRY(copy_status(builder, parts, *path));
        return 0;
}

static int keep_changes_in_memory(struct builder *builder, const struct parts *parts)
{
        const char *upper = path_join(&builder->arena, parts->changes, "upper");

        TRY(mkdirat(builder->store, parts->changes, 0700));
        TRY(mkdirat(builder->store, path_join(&builder->arena, parts->changes, "work"), 0700));
        TRY(mkdirat(builder->store, upper, 0755));
        return account_give(builder->account, builder->store, upper);
}

/* The top of the upper directory is what the worker sees as the top of the layer. For root, the changes have
 * the owners that they would have had in the directory itself. */
static int fit_folder(const struct builder *builder, const struct layer *layer)
{
        scoped_fd int folder = open_canonical(AT_FDCWD, layer->folder);
        struct stat top, upper;

        if (folder < 0 || stat(layer->lower, &top) < 0 || fstatat(folder, "upper", &upper, 0) < 0)
                return -1;
        if (builder->account->maps_grants &&
            (fchownat(folder, "", top.st_uid, top.st_gid, AT_EMPTY_PATH) < 0 ||
             fchownat(folder, "work", top.st_uid, top.st_gid, 0) < 0 ||
             /* The kernel could not clear what it has left under another --user. */
             remove_tree(folder, "work/work") < 0))
                return -1;
        bool fits = top.st_mode == upper.st_mode && top.st_uid == upper.st_uid && top.st_gid == upper.st_gid;
        return fits ? 0 : resemble(builder, folder, "upper", &top);
}

static int keep_changes_in_folder(struct builder *builder, const struct layer *layer,
                                  const struct parts *parts, cloche_error *error)
{
        if (fit_folder(builder, layer) < 0)
                return fail_errno(error, "cannot use %s", layer->folder);
        /* Without them the kernel would mount all the same, and later fail to replace a folder. */
        if (getxattr(layer->folder, "user.overlay.opaque", NULL, 0) < 0 && errno == ENOTSUP)
                return fail_as(error, CLOCHE_ERROR_UNSUPPORTED,
                               "cannot keep changes in %s: its file system has no extended attributes; set "
                               "CLOCHE_HOME to a folder on another",
                               layer->folder);
        return bind_in_store(builder, layer->folder, true, parts->changes, error);
}

static const char *full_path(struct builder *builder, const char *name)
{
        return *name == '/' ? name : path_join(&builder->arena, STAGE, name);
}

/* Sets errno. `userxattr` lets an ordinary user mount it, and gives root's changes the same format. */
static int create_overlay(struct builder *builder, const struct parts *parts)
{
        struct arena *arena = &builder->arena;
        const char *lower = arena_format(arena, "%s:%s", full_path(builder, parts->veil),
                                         full_path(builder, parts->lower));
        struct statvfs status;

        if (!parts->changes)
                return new_file_system("overlay", (const char *[]){ "lowerdir", lower, NULL }, PLAIN);
        const char *changes = full_path(builder, parts->changes);
        const char *const options[] = { "lowerdir",  lower,
                                        "upperdir",  path_join(arena, changes, "upper"),
                                        "workdir",   path_join(arena, changes, "work"),
                                        "userxattr", NULL,
                                        "index",     "off",
                                        "xino",      "off",
                                        NULL };

        TRY(write_as_worker(builder));
        scoped_fd int overlay = new_file_system("overlay", options, PLAIN);
        write_as_self(builder);
        TRY(overlay);
        TRY(fstatvfs(overlay, &status));
        /* The kernel settles for that if it cannot write in `work`. */
        errno = EROFS;
        return status.f_flag & ST_RDONLY ? -1 : take_fd(&overlay);
}

static int mount_layer(struct builder *builder, const struct layer *layer, unsigned number,
                       cloche_error *error)
{
        const struct parts parts = { name_part(builder, number, "veil"), name_part(builder, number, "lower"),
                                     name_part(builder, number, "changes") };

        TRY(bind_in_store(builder, layer->lower, false, parts.lower, error));
        TRY(keep_changes_in_folder(builder, layer, &parts, error));
        if (create_veil(builder, layer, &parts) < 0)
                return fail_errno(error, "cannot make the masks for %s", layer->lower);

        scoped_fd int overlay = create_overlay(builder, &parts);
        if (overlay >= 0 && attach_in_store(builder, overlay, layer_name(builder, number)) == 0) {
                /* The kernel makes it with mode 0, which would stop the caller's `du` and `rm -r`. */
                fchmodat(builder->store, path_join(&builder->arena, parts.changes, "work/work"), 0700, 0);
                return 0;
        }
        error_set(error, errno, "cannot mount an overlay on %s that keeps its changes in %s", layer->lower,
                  layer->folder);
        return fail_advising(error, "the kernel needs overlayfs, and CLOCHE_HOME a local file system that is "
                                    "no overlay itself");
}

static int send_folder(struct builder *builder, unsigned message, const char *name, cloche_error *error)
{
        scoped_fd int folder = open_canonical(builder->store, name);

        if (folder < 0)
                return fail_errno(error, "cannot hand over the writable layer");
        return channel_write(builder->order->supervisor.channel, message, describe_descriptor, &folder,
                             error);
}

int overlays_mount(struct builder *builder, cloche_error *error)
{
        const layer_list *layers = &builder->order->layers;

        for (unsigned i = 0; i < layers->count; i++)
                TRY(mount_layer(builder, &layers->items[i], i + 1, error));
        return layers->count ? send_folder(builder, MESSAGE_OVERLAY, layer_name(builder, 1), error) : 0;
}

/* A worker can write only its own files, so with --user they are mapped as they are without. */
static int bind_image(struct builder *builder, const struct parts *parts, cloche_error *error)
{
        const struct account *account = builder->account;
        struct account mapping = *account;

        mapping.maps_grants |= parts->changes && account->route == ROUTE_PRIVILEGED && account->uid != 0;
        builder->account = &mapping;
        int result = bind_in_store(builder, builder->order->image.root, false, parts->lower, error);
        builder->account = account;
        return result;
}

/* A folder that the worker changes is copied from the veil, if that has it, and committed like that. */
static int copy_status_of_parents(struct builder *builder, const struct parts *parts,
                                  const string_list *points)
{
        list_each (point, points)
                for (const char *path = *point;
                     !same(path = path_parent(&builder->arena, path), "/") && *path;)
                        TRY(copy_status(builder, parts, path));
        return 0;
}

int overlay_for_image(struct builder *builder, const char *veil, const string_list *points, int *overlay,
                      cloche_error *error)
{
        const struct image *image = &builder->order->image;
        bool is_container = same(image->root, "/");
        const struct parts parts = { veil, is_container ? "/" : name_part(builder, 0, "lower"),
                                     image->writable ? name_part(builder, 0, "changes") : NULL };

        if (!is_container)
                TRY(bind_image(builder, &parts, error));
        if (image->writable && (keep_changes_in_memory(builder, &parts) < 0 ||
                                copy_status_of_parents(builder, &parts, points) < 0))
                return fail_errno(error, "cannot make the image writable");
        if ((*overlay = create_overlay(builder, &parts)) >= 0)
                return image->is_committed
                               ? send_folder(builder, MESSAGE_CHANGES,
                                             path_join(&builder->arena, parts.changes, "upper"), error)
                               : 0;
        error_set(error, errno, "cannot mount the image as an overlay");
        return fail_advising(error,
                             "the kernel needs overlayfs, and CLOCHE_HOME a file system that it accepts");
}

/* `top` is the overlay or its `upper`. */
static int open_folder_of(struct builder *builder, const struct mount *mask, int top)
{
        return open_canonical(
                top, arena_format(&builder->arena, ".%s", path_parent(&builder->arena, mask->staged.path)));
}

/* The host cannot take a mount off an overlay, but it can give the masked file another name. An overlay knows
 * a lower file by its inode, so once it has an empty copy of the file it shows that under every name. The
 * copy is no change of the worker's, and is taken out of `upper` again; the mount keeps it in being. A folder
 * that has a copy cannot be reached under another name at all.
 *
 * What the host has just removed is created, so that the mask is there when it comes back. */
static void tie_to_inode(struct builder *builder, const struct mount *mask, int upper)
{
        const char *name = path_name(mask->staged.path);
        scoped_fd int top = open_canonical(builder->store, layer_name(builder, mask->staged.layer));
        scoped_fd int parent = open_folder_of(builder, mask, top);
        struct stat status;

        if (mask->directory) {
                mkdirat(parent, name, 0700);
                if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
                        utimensat(parent, name, (struct timespec[]){ status.st_atim, status.st_mtim },
                                  AT_SYMLINK_NOFOLLOW);
                return;
        }
        /* The kernel may drop the file from its cache as soon as nothing holds it. */
        close_fd(&builder->tied);
        builder->tied = openat(parent, name,
                               O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);

        scoped_fd int copies = open_folder_of(builder, mask, upper);
        unlinkat(copies, name, 0);
}

/* A launch that was killed may have left such a copy among the changes. */
static void remove_stale_copy(struct builder *builder, const struct mount *mask, int upper)
{
        scoped_fd int copies = open_folder_of(builder, mask, upper);
        const char *name = path_name(mask->staged.path);
        struct stat status;

        if (fstatat(copies, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode) &&
            !status.st_size)
                unlinkat(copies, name, 0);
}

int overlay_prepare_cover(struct builder *builder, const struct mount *cover, cloche_error *error)
{
        const char *changes = name_part(builder, cover->staged.layer, "changes");
        scoped_fd int upper = open_canonical(builder->store, path_join(&builder->arena, changes, "upper"));
        bool is_mask = cover->kind == MOUNT_FILE || cover->kind == MOUNT_EMPTY;

        if (upper >= 0 && is_mask && S_ISREG(cover->mark.type))
                remove_stale_copy(builder, cover, upper);

        scoped_fd int changed = upper < 0 ? -1 : open_canonical(upper, cover->staged.path + 1);
        if (changed >= 0)
                return 1;
        /* An earlier worker has put a link in place of it or of a folder on the way, or has removed one. */
        if (errno == ELOOP || errno == ENOTDIR)
                return 0;
        if (upper < 0 || errno != ENOENT || write_as_worker(builder) < 0)
                return fail_errno(error, "cannot mount on %s", cover->target);
        if (is_mask && (cover->directory || S_ISREG(cover->mark.type)))
                tie_to_inode(builder, cover, upper);
        write_as_self(builder);
        return 1;
}
