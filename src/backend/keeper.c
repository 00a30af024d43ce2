/* The process that stays on the host for a launch. */
#include "backend/backend.h"

#include <poll.h>

#include "backend/cgroup.h"
#include "backend/private.h"
#include "base/modes.h"
#include "base/process.h"
#include "base/shrink.h"
#include "supervisor/descendants.h"

static int start_supervisor(struct order *order, const struct backend *backend, int *pidfd,
                            cloche_error *error)
{
        if (backend->starts_as_worker && order->account.route == ROUTE_AS_OTHER_USER) {
                TRY(account_assume(&order->account, error));
                order->account.route = ROUTE_AS_CALLER;
        }
        return backend->start(order, pidfd, error);
}

static int see_through(struct order *order, cloche_error *error)
{
        const struct backend *backend = backend_at(order->supervisor.backend);
        /* A keeper that gives up root could not remove a cgroup afterwards. */
        bool gives_up_root = backend->starts_as_worker && order->account.route == ROUTE_AS_OTHER_USER;
        scoped(cgroup_remove) struct cgroup cgroup = { .parent = -1 };
        int supervisor = -1;

        if (order->is_template)
                cgroup_reserve(&order->supervisor, &cgroup);
        else if (!backend->has_own_cgroup && !gives_up_root)
                cgroup_create(&order->supervisor, &cgroup);
        TRY(start_supervisor(order, backend, &supervisor, error));
        supervisor_order_forget(&order->supervisor);
        if (order->private_on_disk)
                private_sweep(order->private_on_disk);
        if (order->supervisor.lasting)
                shrink_when_due(&(uint64_t){ 0 });

        int status = process_reap(&supervisor);
        /* If the supervisor was killed, this process has adopted its tree. */
        end_descendants();
        return status > 128 ? fail(error, "the supervisor was killed by signal %d", status - 128) : 0;
}

static void restore_terminal(const struct order *order)
{
        struct pollfd caller = { .fd = order->supervisor.channel, .events = POLLRDHUP };

        if (order->terminal >= 0 && poll(&caller, 1, 0) > 0)
                restore_abandoned_terminal(order->terminal, &order->terminal_raw, &order->terminal_before);
}

static int run(struct order *order, cloche_error *error)
{
        scoped_fd int lock = -1;

        /* The keeper should not keep the caller's directory in use. */
        if (chdir("/") < 0)
                return fail_errno(error, "cannot leave the caller's directory");
        if (order->private_on_disk)
                TRY(private_create(order->private_on_disk, &order->account, &lock, error));

        int result = see_through(order, error);
        restore_terminal(order);
        if (order->private_on_disk)
                TRY(private_remove(lock, result < 0 ? NULL : error));
        return result;
}

void keep(struct order *order)
{
        cloche_error error;

        if (run(order, &error) < 0)
                report_failure(order->supervisor.channel, &error);
        _exit(0);
}
