#include "backend/backend.h"

#include <limits.h>
#include <malloc.h>

#include "backend/cgroup.h"
#include "backend/native.h"
#include "base/process.h"
#include "supervisor/supervisor.h"

int backend_spawn(struct order *order, int channel, int *pidfd, cloche_error *error)
{
        /* The keeper inherits its end of the channel. If that end were sent in the order and the keeper died
         * before reading it, the queued copy would keep the channel open. */
        const int far_end = take_fd(&order->supervisor.channel), fds[] = { -1, -1, -1, far_end };
        char path[PATH_MAX];
        int result =
                helper_locate("cloche-supervisor", path, error) < 0 ||
                                channel_write(channel, MESSAGE_ORDER, describe_order, order, error) < 0
                        ? -1
                        : process_spawn(
                                  &(struct process_start){ .path = path, .fds = fds, .fd_count = COUNT(fds) },
                                  pidfd, error);

        order->supervisor.channel = far_end;
        return result;
}

bool backend_should_fork(size_t process_text_size)
{
        enum {
                LARGEST_COPY = 512 * 1024,
        };
        struct mallinfo2 heap = mallinfo2();
        char path[PATH_MAX];

        return heap.arena + heap.hblkhd + process_text_size <= LARGEST_COPY ||
               helper_locate("cloche-supervisor", path, NULL) < 0;
}

bool backend_needs_only_cgroup(const struct order *order)
{
        bool has_things_to_keep =
                order->private_on_disk || order->terminal >= 0 || order->account.route == ROUTE_AS_OTHER_USER;

        return !has_things_to_keep && backend_at(order->supervisor.backend)->is_native;
}

static void settle_in(struct order *order, struct forgetting forgetting)
{
        cloche_error error;

        forgetting.forget(forgetting.context);
        if (detach_from_caller(&error) < 0 || keep_descriptors(describe_order_descriptors, order, &error) < 0)
                report_failure(order->supervisor.channel, &error);
}

int backend_fork(struct order *order, struct forgetting forgetting, int *pidfd, cloche_error *error)
{
        pid_t pid = -1;

        /* The short way has no keeper. If it fails, the keeper meets the same failure and reports it. */
        if (backend_needs_only_cgroup(order) && !cgroup_may_be_made(&order->supervisor) &&
            backend_at(order->supervisor.backend)->is_native(order) &&
            (pid = process_clone(native_namespaces(&order->account), pidfd)) == 0) {
                settle_in(order, forgetting);
                order->supervisor.backend = BACKEND_NATIVE;
                native_supervise(order);
        }
        if (pid < 0 && (pid = process_clone(0, pidfd)) == 0) {
                settle_in(order, forgetting);
                keep(order);
        }
        return pid < 0 ? fail_errno(error, "cannot start the supervisor") : 0;
}
