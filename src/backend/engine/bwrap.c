/* The back end that has bubblewrap build the sandbox. */
#include "backend/engine/engine.h"

#include <fcntl.h>

#include "backend/covers.h"
#include "backend/mender/mender.h"
#include "backend/mender/separation.h"
#include "backend/native.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"

enum {
        /* bubblewrap takes at most 9,000 arguments. */
        MOST_MOUNTS = 850,
        SPARE_DESCRIPTORS = 64,
        MOST_ATTEMPTS = 100,
};

struct bwrap {
        struct engine_run run;
        descriptor_list inherited;
};

static void bwrap_release(struct bwrap *bwrap)
{
        list_each (fd, &bwrap->inherited)
                close_fd(fd);
        engine_run_release(&bwrap->run);
}

/* Takes `fd` for bubblewrap to inherit, and gives its number. */
static const char *bequeath(struct bwrap *bwrap, int fd)
{
        list_add(&bwrap->run.arena, &bwrap->inherited, fd);
        return arena_format(&bwrap->run.arena, "%zu", STDERR_FILENO + bwrap->inherited.count);
}

/* By descriptor, so that nothing can be put in the source's place meanwhile. */
static int add_bind(struct bwrap *bwrap, const struct mount *mount, const char *source, cloche_error *error)
{
        int fd = open_canonical(AT_FDCWD, source);

        if (fd < 0)
                return fail_errno(error, "cannot show %s", source);
        engine_add(&bwrap->run, mount->writable ? "--bind-fd" : "--ro-bind-fd", bequeath(bwrap, fd),
                   mount->target);
        return 0;
}

static int add_file(struct bwrap *bwrap, const struct mount *mount, cloche_error *error)
{
        int file;

        TRY(engine_memory_file(bytes_of(mount->source), &file, error));
        engine_add(&bwrap->run, "--perms", "0644", "--ro-bind-data", bequeath(bwrap, file), mount->target);
        return 0;
}

static const char *tmpfs_mode(const struct mount *mount)
{
        if (mount->kind == MOUNT_EMPTY)
                return "0755";
        return path_below(mount->target, SANDBOX_PRIVATE_DIRECTORY) ? "0700" : "01777";
}

static int add_mount(struct bwrap *bwrap, const struct mount *mount, cloche_error *error)
{
        struct engine_run *run = &bwrap->run;
        const char *on_disk = run->handover.order.private_on_disk;

        switch (mount->kind) {
        case MOUNT_BIND:
        case MOUNT_REBIND:
        case MOUNT_PIN:
                return add_bind(bwrap, mount, mount->source, error);
        case MOUNT_FILE:
                return add_file(bwrap, mount, error);
        case MOUNT_PRIVATE:
        case MOUNT_SCRATCH:
        case MOUNT_EMPTY:
                if (mount->kind == MOUNT_PRIVATE && on_disk)
                        return add_bind(bwrap, mount, on_disk, error);
                engine_add(run, "--perms", tmpfs_mode(mount), "--tmpfs", mount->target);
                break;
        case MOUNT_FOLDER:
                engine_add(run, "--perms", tmpfs_mode(mount), "--dir", mount->target);
                break;
        case MOUNT_DEVICE:
                engine_add(run, "--dev-bind", mount->source, mount->target);
                break;
        case MOUNT_LINK:
                engine_add(run, "--symlink", mount->source, mount->target);
                break;
        case MOUNT_PROC:
                engine_add(run, "--proc", mount->target);
                break;
        case MOUNT_TERMINALS:
                break;
        }
        return 0;
}

static int add_view(struct bwrap *bwrap, const struct order *order, cloche_error *error)
{
        struct engine_run *run = &bwrap->run;
        const char *last_made = "/dev";

        /* This is bubblewrap's only way to a fresh /dev/pts. */
        engine_add(run, "--dev", "/dev");
        list_each (mount, &order->mounts) {
                const char *parent = path_parent(&run->arena, mount->target);

                if (engine_makes_anyway(mount))
                        continue;
                if (mount->create && !same(parent, "/") && !same(parent, last_made)) {
                        engine_add(run, "--perms",
                                   path_below(parent, SANDBOX_PRIVATE_DIRECTORY) ? "0700" : "0755", "--dir",
                                   parent);
                        last_made = parent;
                }
                TRY(add_mount(bwrap, mount, error));
        }
        list_each (mount, &order->mounts)
                if (mount->kind == MOUNT_EMPTY)
                        engine_add(run, "--remount-ro", mount->target);
        engine_add(run, "--remount-ro", "/dev", "--remount-ro", "/");
        return 0;
}

/* Each mount may take a descriptor. */
static bool has_room_for(size_t mounts)
{
        struct rlimit files;

        return mounts <= MOST_MOUNTS && getrlimit(RLIMIT_NOFILE, &files) == 0 &&
               mounts + SPARE_DESCRIPTORS <= files.rlim_cur;
}

/* bubblewrap has no ID-mapped mount, no size for several tmpfs together, no read-only mount on which devices
 * work, and before 0.11 no overlay for an image. For a sandbox that needs one of them, it makes the
 * namespaces and the supervisor does the rest. */
static bool can_build_view(const struct order *order)
{
        list_each (mount, &order->mounts)
                if (mount->kind == MOUNT_DEVICE && mount->directory)
                        return false;
        return order->account.route != ROUTE_PRIVILEGED && !order->image.root && !order->layers.count &&
               !order->supervisor.limits[LIMIT_TMP_SIZE] && has_room_for(order->mounts.count);
}

static void add_user(struct engine_run *run, uid_t uid, gid_t gid)
{
        engine_add(run, "--unshare-user", "--uid", arena_format(&run->arena, "%u", uid), "--gid",
                   arena_format(&run->arena, "%u", gid));
}

static int add_sandbox(struct bwrap *bwrap, const struct order *order, cloche_error *error)
{
        struct engine_run *run = &bwrap->run;

        engine_add(run, "--unshare-pid", "--as-pid-1", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup");
        run->handover.engine_built_view = can_build_view(order);
        if (run->handover.engine_built_view) {
                run->handover.order.supervisor.owns_user = !order->account.is_host_root;
                add_user(run, order->account.inner_uid, order->account.inner_gid);
                engine_add(run, "--cap-drop", "ALL", "--hostname", SANDBOX_HOST_NAME);
                if (!order->supervisor.host_network)
                        engine_add(run, "--unshare-net");
                return add_view(bwrap, order, error);
        }
        if (order->account.route != ROUTE_PRIVILEGED) {
                add_user(run, 0, 0);
                engine_go_rootless(run);
        }
        engine_add(run, "--cap-add", "ALL", "--dev-bind", "/", "/");
        return 0;
}

/* By descriptor, so that the sandbox need not show it. */
static int add_supervisor(struct bwrap *bwrap, cloche_error *error)
{
        struct engine_run *run = &bwrap->run;
        int program = open(run->supervisor, O_PATH | O_CLOEXEC);

        if (program < 0)
                return fail_errno(error, "cannot use %s", run->supervisor);
        engine_add(run, "--", arena_format(&run->arena, "/proc/self/fd/%s", bequeath(bwrap, program)),
                   GUEST_OF_BWRAP);
        list_add(&run->arena, &run->arguments, NULL);
        return 0;
}

static int spawn(struct bwrap *bwrap, cloche_error *error)
{
        struct engine_run *run = &bwrap->run;
        scoped_fd int far_end = -1;

        TRY(channel_open(&run->guest, &far_end, error));
        return engine_spawn(run, far_end, &bwrap->inherited, error);
}

/* Returns when the guest has greeted, which is when bubblewrap has done its part. */
static int build(struct bwrap *bwrap, const struct order *order, cloche_error *error)
{
        struct engine_run *run = &bwrap->run;

        TRY(engine_run_prepare(run, order, error));
        TRY(add_sandbox(bwrap, order, error));
        TRY(add_supervisor(bwrap, error));
        TRY(spawn(bwrap, error));
        if (engine_await_guest(run, error) < 0)
                return fail_advising(error, "`cloche doctor` says what this host needs");
        return 0;
}

/* In a view that bubblewrap built, the guest has no capability, so the keeper sets up its network and its
 * mender. The mender gets the planned mounts, which include the covers whose files are missing for now. */
static int hand_over(struct engine_run *run, struct order *planned, int *pidfd, cloche_error *error)
{
        struct supervisor_order *order = &run->handover.order.supervisor;

        order->listens = run->handover.engine_built_view && network_needs_privilege(&order->network);
        if (order->listens)
                TRY(network_listen_in(run->foothold.network, order->relay, &order->network, error));
        if (run->handover.engine_built_view) {
                TRY(separate_view(run->foothold.view, error));
                TRY(mender_fork(planned, run->foothold.root, run->foothold.view, run->foothold.supervisor,
                                error));
        }
        return engine_hand_over(run, pidfd, error);
}

/* bubblewrap cannot pass over a path that is gone, nor follow one that was renamed. So the covers are checked
 * before and after it, and it starts anew if a change got in its way. */
int bwrap_start(struct order *planned, int *pidfd, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        struct order order = *planned;

        if (can_build_view(&order))
                TRY(covers_update(&arena, &order.mounts, error));
        for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
                scoped(bwrap_release) struct bwrap bwrap = { .run = ENGINE_RUN };
                bool built = build(&bwrap, &order, error) == 0;
                int change = bwrap.run.handover.engine_built_view
                                     ? covers_update(&arena, &order.mounts, error)
                                     : COVERS_UNCHANGED;

                TRY(change);
                if (built && change != COVERS_MOVED)
                        return hand_over(&bwrap.run, planned, pidfd, error);
                if (built)
                        error_set(error, 0, "cannot build the sandbox: a covered path keeps being renamed");
                /* A file that is replaced twice in one tick of the clock can look unchanged. */
                else if (change == COVERS_UNCHANGED && !strstr(error->message, "No such file"))
                        break;
        }
        return -1;
}
