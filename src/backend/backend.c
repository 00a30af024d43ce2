#include "backend/backend.h"

#include <limits.h>
#include <sys/socket.h>

#include "backend/cgroup.h"
#include "backend/native.h"
#include "base/process.h"
#include "supervisor/supervisor.h"

int backend_spawn(const int fds[FD_COUNT], int *pidfd, cloche_error *error)
{
        char path[PATH_MAX];

        TRY(helper_locate("cloche-supervisor", path, error));
        return process_spawn(&(struct command){ .path = path, .fds = fds, .fd_count = FD_COUNT }, pidfd,
                             error);
}

static bool needs_keeper(const struct order *order, const struct identity *identity)
{
        return !order->job.sandboxed || order->backend > BACKEND_NATIVE || order->private_on_disk ||
               order->restores_terminal || cgroup_is_wanted(&order->job) ||
               identity->route == ROUTE_AS_OTHER_USER ||
               (order->backend == BACKEND_AUTO && native_is_restricted(identity));
}

static void settle_in(const int fds[FD_COUNT], struct forgetting forgetting)
{
        struct report report = { .kind = REPORT_FAILED };

        forgetting.forget(forgetting.context);
        if (detach_from_caller(&report.error) == 0 && arrange_descriptors(fds, &report.error) == 0)
                return;
        send(fds[FD_CHANNEL], &report, sizeof report, MSG_NOSIGNAL);
        _exit(CLOCHE_STATUS_FAILED);
}

int backend_fork(struct order *order, const int fds[FD_COUNT], struct forgetting forgetting, int *pidfd,
                 cloche_error *error)
{
        struct identity identity;
        pid_t pid = -1;

        /* Whatever goes wrong on the short way, the keeper meets it again and reports it. */
        if (identity_choose(order, &identity, NULL) == 0 && !needs_keeper(order, &identity) &&
            (pid = process_clone(native_namespaces(&identity), pidfd)) == 0) {
                settle_in(fds, forgetting);
                native_supervise(order, &identity);
        }
        if (pid < 0 && (pid = process_clone(0, pidfd)) == 0) {
                settle_in(fds, forgetting);
                keep(order);
        }
        return pid < 0 ? fail_errno(error, "cannot start the supervisor") : 0;
}
