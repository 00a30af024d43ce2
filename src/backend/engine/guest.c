#include "backend/engine/guest.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "backend/engine/handover.h"
#include "backend/native.h"
#include "base/file.h"
#include "base/path.h"
#include "plan/view/stand_ins.h"
#include "supervisor/confine.h"
#include "supervisor/start.h"
#include "supervisor/supervisor.h"

static int reach_keeper(int *keeper, cloche_error *error)
{
        scoped_buffer struct buffer text = { 0 };
        struct invitation invitation;

        TRY(read_stream(STDIN_FILENO, "the supervisor's invitation", sizeof invitation, &text, error));
        if (text.size != sizeof invitation)
                return fail(error, "the engine did not pass its standard input on");
        memcpy(&invitation, text.data, sizeof invitation);
        if ((*keeper = invitation_follow(&invitation)) >= 0)
                return 0;
        error_set(error, errno, "the container cannot reach Cloche");
        return fail_advising(error, "the engine must share its kernel and its network namespace");
}

/* An engine in another mount namespace may mean other files by the same paths. */
static int check_sources(const struct handover *handover, struct arena *arena, cloche_error *error)
{
        struct stat status;

        list_each (source, &handover->sources)
                if (stat(path_join(arena, handover->host_root, source->path), &status) < 0 ||
                    status.st_dev != source->device || status.st_ino != source->inode)
                        return fail(error,
                                    "cannot show %s: the engine finds something else there; run Cloche in "
                                    "the engine's mount namespace, or use --backend native",
                                    source->path);
        return 0;
}

static void redirect_sources(struct order *order, const char *host_root, struct arena *arena)
{
        list_each (mount, &order->mounts)
                if (mount->kind == MOUNT_BIND || mount->kind == MOUNT_DEVICE)
                        mount->source = path_join(arena, host_root, mount->source);
        list_each (layer, &order->layers) {
                layer->lower = path_join(arena, host_root, layer->lower);
                layer->folder = path_join(arena, host_root, layer->folder);
        }
        if (order->private_on_disk)
                order->private_on_disk = path_join(arena, host_root, order->private_on_disk);
}

static int fit_to_container(struct handover *handover, struct arena *arena, cloche_error *error)
{
        struct order *order = &handover->order;

        TRY(check_sources(handover, arena, error));
        if (order->image.digest) {
                order->image.root = "/";
                TRY(fit_to_engines_image(arena, order->image.root, &order->mounts, error));
        }
        redirect_sources(order, handover->host_root, arena);
        return 0;
}

/* A keeper in a user namespace may have mistaken the host's root for its own user, and so this engine for a
 * rootless one. */
static int check_account(const struct account *account, cloche_error *error)
{
        struct stat proc;

        if (stat("/proc", &proc) < 0)
                return fail_errno(error, "cannot use /proc");
        if (proc.st_uid == 0 && account->uid == 0 && !account->is_host_root)
                return fail_as(
                        error, CLOCHE_ERROR_UNSUPPORTED,
                        "the engine runs outside the caller's user namespace, where the worker would be "
                        "root; run Cloche beside the engine, or use --backend native");
        return 0;
}

static int inherit_from_caller(const struct handover *handover, cloche_error *error)
{
        if (handover->sets_groups && setgroups(handover->groups.count, handover->groups.items) < 0)
                return fail_errno(error, "cannot take the caller's groups");
        /* The engine's own bounds stay, where they are narrower. */
        for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
                const struct rlimit *wanted = &handover->resource_limits[resource];
                struct rlimit held;

                if (getrlimit(resource, &held) < 0 ||
                    setrlimit(resource, &(struct rlimit){ MIN(wanted->rlim_cur, held.rlim_max),
                                                          MIN(wanted->rlim_max, held.rlim_max) }) < 0)
                        return fail_errno(error, "cannot take the caller's resource limits");
        }
        if (sched_setaffinity(0, sizeof handover->processors, &handover->processors) < 0 && errno != EINVAL)
                return fail_errno(error, "cannot take the caller's processors");
        return 0;
}

static int settle_in(struct handover *handover, struct arena *arena, cloche_error *error)
{
        if (getpid() != 1)
                return fail(error, "the engine did not make the supervisor the first process of its sandbox");
        if (handover->engine_built_view) {
                TRY(prepare_inheritance(error));
                TRY(install_filter(&handover->order.supervisor.broker, error));
                return give_up_privileges(handover->order.supervisor.host_network, error);
        }
        if (!handover->host_root)
                return 0;
        TRY(check_account(&handover->order.account, error));
        TRY(inherit_from_caller(handover, error));
        return arena_check(arena, fit_to_container(handover, arena, error), error);
}

static int tell_ready(int keeper, cloche_error *error)
{
        return channel_send(keeper, MESSAGE_READY, NULL, 0, CHANNEL_WAIT) < 0
                       ? fail_errno(error, "cannot answer the keeper")
                       : 0;
}

static int greet(int keeper, cloche_error *error)
{
        scoped(foothold_release) struct foothold foothold = {
                .root = open("/", O_PATH | O_CLOEXEC),
                .view = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC),
                .network = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC),
                .supervisor = pidfd_open(getpid(), 0),
        };

        return channel_write(keeper, MESSAGE_READY, describe_foothold, &foothold, error);
}

int guest_supervise(bool in_container, cloche_error *error)
{
        scoped_message struct message message = { 0 };
        struct handover handover = { 0 };
        struct supervisor_order *order = &handover.order.supervisor;
        int keeper = STDIN_FILENO;

        TRY(detach_from_caller(error));
        TRY(in_container ? reach_keeper(&keeper, error) : greet(keeper, error));
        TRY(channel_receive(keeper, CHANNEL_WAIT, &message, error));
        TRY(message_read(&message, describe_handover, &handover, error));
        /* Until it has this receipt, the keeper takes the engine's end for a failure. */
        TRY(tell_ready(keeper, error));
        if (keep_descriptors(describe_supervisor_descriptors, order, error) < 0 ||
            settle_in(&handover, &message.arena, error) < 0)
                report_failure(order->channel, error);
        if (!handover.engine_built_view)
                native_supervise(&handover.order);
        supervise_view(&handover.order);
}
