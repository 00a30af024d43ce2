#include "backend/renew.h"

#include <sys/fsuid.h>

#include "backend/builder.h"
#include "base/path.h"

/* The pins are out of every worker's reach, and stay beneath the new /proc. */
static bool is_beneath_proc(const struct mount *mount)
{
        return mount->kind != MOUNT_PROC && path_below(mount->target, PIN_DIRECTORY);
}

static bool is_renewed(const struct mount *mount)
{
        return !is_beneath_proc(mount) && (mount->kind == MOUNT_SCRATCH || mount->kind == MOUNT_PRIVATE ||
                                           mount->kind == MOUNT_PROC || mount->kind == MOUNT_TERMINALS);
}

bool view_is_renewable(const mount_list *mounts)
{
        /* A mount that is renewed must not lie inside a bind, where another worker could put a link on the
         * way to it. */
        list_each (renewed, mounts)
                for (const struct mount *other = mounts->items; is_renewed(renewed) && other < renewed;
                     other++)
                        if (!is_renewed(other) && other->kind != MOUNT_FOLDER && !is_beneath_proc(other) &&
                            path_below(renewed->target, other->target))
                                return false;
        return true;
}

/* A directory that has been mounted anew, and the template's own, which now lies beneath it. */
struct renewal {
        const char *target;
        int beneath;
};

static void renewal_release(struct renewal *renewal)
{
        close_fd(&renewal->beneath);
}

static int renew(struct builder *builder, const struct mount *mount, struct renewal *renewal,
                 cloche_error *error)
{
        scoped_fd int point = open_point(builder, mount->target);

        if (point < 0 && errno == ENOENT) {
                TRY(create_mount_point(builder, mount, error));
                point = open_point(builder, mount->target);
        }
        TRY(attach_to(builder, mount, point, error));
        if (mount->kind == MOUNT_PROC && builder->account->is_host_root)
                TRY(seal(builder, mount->target, error));
        if (renewal->target && path_below(mount->target, renewal->target))
                return 0;
        renewal_release(renewal);
        *renewal = (struct renewal){ mount->target, take_fd(&point) };
        return 0;
}

/* Brings a mount up from beneath a new directory, with all that lies below it. */
static int carry_over(struct builder *builder, const struct mount *mount, const struct renewal *renewal,
                      cloche_error *error)
{
        TRY(create_mount_point(builder, mount, error));
        if (mount->kind == MOUNT_LINK || mount->kind == MOUNT_FOLDER)
                return 0;
        scoped_fd int tree = clone_tree(renewal->beneath, path_below(mount->target, renewal->target) + 1);
        if (tree < 0 || move_mount(tree, "", builder->root, mount->target + 1, MOVE_MOUNT_F_EMPTY_PATH) < 0)
                return fail_errno(error, "cannot mount on %s", mount->target);
        return 0;
}

static int renew_all(struct builder *builder, cloche_error *error)
{
        scoped(renewal_release) struct renewal renewal = { .beneath = -1 };
        const struct mount *proc = NULL, *end = builder->order->mounts.items + builder->order->mounts.count;
        const char *carried = NULL;

        list_each (mount, &builder->order->mounts) {
                if (mount->kind == MOUNT_PROC) {
                        proc = mount;
                } else if (is_renewed(mount)) {
                        TRY(renew(builder, mount, &renewal, error));
                } else if (renewal.target && path_below(mount->target, renewal.target) &&
                           !(carried && path_below(mount->target, carried))) {
                        TRY(carry_over(builder, mount, &renewal, error));
                        carried = mount->kind == MOUNT_FOLDER ? carried : mount->target;
                }
        }
        if (!proc)
                return fail(error, "the view has no /proc");
        /* What follows it in the list lies on top of it, unlike the pins. */
        for (const struct mount *mount = proc; mount < end && path_below(mount->target, proc->target);
             mount++)
                TRY(renew(builder, mount, &renewal, error));
        return 0;
}

/* In a copy of a template the seccomp filter is in force, and it ignores chown. So root creates the worker's
 * directories as the worker's user. */
static void create_as_worker(const struct account *account)
{
        if (account->route != ROUTE_PRIVILEGED)
                return;
        setfsgid(account->gid);
        setfsuid(account->uid);
}

int renew_view(const struct order *order, cloche_error *error)
{
        scoped(builder_release) struct builder builder = builder_for(order);

        builder.renews = true;
        if ((builder.root = open("/", O_PATH | O_CLOEXEC)) < 0)
                return fail_errno(error, "cannot open the sandbox's root");
        TRY(create_proc(&builder, error));
        TRY(create_store(&builder, error));
        create_as_worker(&order->account);
        return arena_check(&builder.arena, renew_all(&builder, error), error);
}

static bool is_current(int root, const struct mount *mount)
{
        const int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT;
        struct statx shown, source;

        if (statx(root, mount->target + 1, flags, STATX_INO, &shown) < 0 ||
            !(shown.stx_attributes & STATX_ATTR_MOUNT_ROOT))
                return false;
        if (mount->kind != MOUNT_BIND && mount->kind != MOUNT_DEVICE)
                return true;
        /* The template keeps the file that it shows alive, so no other file can have got its inode number. */
        return statx(AT_FDCWD, mount->source, flags, STATX_INO, &source) == 0 &&
               shown.stx_ino == source.stx_ino && shown.stx_dev_major == source.stx_dev_major &&
               shown.stx_dev_minor == source.stx_dev_minor;
}

bool view_is_current(int root, const mount_list *mounts)
{
        list_each (mount, mounts) {
                bool is_from_host =
                        mount->kind == MOUNT_BIND || mount->kind == MOUNT_DEVICE || is_on_hosts_file(mount);

                if (is_from_host && !is_beneath_proc(mount) && !is_current(root, mount))
                        return false;
        }
        return true;
}
