#include "backend/mounts.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "backend/builder.h"
#include "backend/covers.h"
#include "backend/overlay.h"
#include "base/path.h"

enum {
        MOST_ATTEMPTS = 100,
};

/* Mounts come parents first, so `outermost` need only remember one target. */
static bool lies_on_root(const struct mount *mount, const char **outermost)
{
        if (*outermost && path_below(mount->target, *outermost))
                return false;
        *outermost = mount->target;
        return true;
}

/* The host may replace the file even after it was opened, and the kernel mounts nothing on a removed one. */
static int attach_cover(struct builder *builder, struct mount cover, cloche_error *error)
{
        if (cover.staged.layer) {
                int is_needed = overlay_prepare_cover(builder, &cover, error);

                if (is_needed <= 0)
                        return is_needed;
                /* The file has another inode number in the overlay, and the host cannot rename it there. */
                cover.mark.inode = 0;
        }
        for (int attempt = 1;; attempt++) {
                scoped_fd int point =
                        cover_open(&builder->arena, builder->root, cover.target + 1, &cover, &builder->lost);

                if (point < 0 && (errno == ENOENT || (errno == EACCES && cover.stands_in)))
                        return 0;
                if (attach_to(builder, &cover, point, error) == 0)
                        return 0;
                if (point < 0 || attempt == MOST_ATTEMPTS || (errno != ENOENT && !is_removed(point)))
                        return -1;
        }
}

static int attach(struct builder *builder, struct mount mount, bool holds_next, cloche_error *error)
{
        if (mount.kind == MOUNT_LINK || mount.kind == MOUNT_FOLDER)
                return 0;
        /* It stays writable until its mount points are made. */
        if (mount.kind == MOUNT_EMPTY && holds_next) {
                mount.writable = true;
                list_add(&builder->arena, &builder->unsealed, mount.target);
        }
        /* The host's root needs no capability to write to /proc/sys or /proc/sysrq-trigger. */
        if (mount.kind == MOUNT_PROC && builder->account->is_host_root)
                list_add(&builder->arena, &builder->unsealed, mount.target);
        if (is_on_hosts_file(&mount))
                return attach_cover(builder, mount, error);

        scoped_fd int point = open_point(builder, mount.target);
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

/* Mounts propagate in neither direction. What the host mounts later would arrive writable. */
static int stop_propagation(cloche_error *error)
{
        if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0)
                return 0;
        error_set(error, errno, "cannot separate the sandbox's mounts from the host's");
        return fail_for_namespaces(error);
}

static int create_root(struct builder *builder, cloche_error *error)
{
        TRY(create_store(builder, error));
        if ((builder->root = new_piece(builder, &(struct mount){ .directory = true })) < 0 ||
            move_mount(builder->root, "", builder->store, "0", MOVE_MOUNT_F_EMPTY_PATH) < 0)
                return fail_errno(error, "cannot make the sandbox's root");
        return 0;
}

/* The root so far becomes the image's veil, with the mount points that the image lacks. So nothing has to be
 * written to the stored files, nor among the worker's changes. */
static int lay_root_over_image(struct builder *builder, cloche_error *error)
{
        const char *outermost = NULL;
        string_list points = { 0 };

        list_each (mount, &builder->order->mounts)
                if (lies_on_root(mount, &outermost)) {
                        TRY(create_mount_point(builder, mount, error));
                        list_add(&builder->arena, &points, mount->target);
                }
        scoped_fd int veil = take_fd(&builder->root);
        TRY(overlay_for_image(builder, "0", &points, &builder->root, error));
        if (move_mount(builder->root, "", veil, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
                return fail_errno(error, "cannot mount the image");
        return 0;
}

static int seal_own_directories(const struct builder *builder, cloche_error *error)
{
        list_each (target, &builder->unsealed)
                TRY(seal(builder, *target, error));
        return builder->order->image.writable ? 0 : seal(builder, "/", error);
}

/* The old root ends up on top of the new one, from where it is taken off. */
static int pivot_into(int root, cloche_error *error)
{
        if (fchdir(root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0)
                return fail_errno(error, "cannot enter the sandbox's root");
        return 0;
}

int leave_old_root(cloche_error *error)
{
        return umount2(".", MNT_DETACH) < 0 ? fail_errno(error, "cannot enter the sandbox's root") : 0;
}

int enter_view(const struct order *order, int *user_namespace, cloche_error *error)
{
        const struct account *account = &order->account;
        scoped(builder_release) struct builder builder = builder_for(order);
        int namespace;

        TRY(stop_propagation(error));
        TRY(create_proc(&builder, error));
        TRY(create_root(&builder, error));
        if (order->image.root)
                TRY(arena_check(&builder.arena, lay_root_over_image(&builder, error), error));
        TRY(arena_check(&builder.arena, overlays_mount(&builder, error), error));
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
