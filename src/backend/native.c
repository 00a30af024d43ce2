#include "backend/native.h"

#include <sched.h>

#include "backend/loopback.h"
#include "backend/mounts.h"
#include "base/process.h"
#include "supervisor/supervisor.h"

unsigned long native_namespaces(const struct identity *identity)
{
        /* The network's is the slowest, and is made later, beside the mounts. */
        return CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP |
               (identity->route == ROUTE_PRIVILEGED ? 0 : CLONE_NEWUSER);
}

static int build_sandbox(const struct order *order, const struct identity *identity,
                         struct loopback *loopback, cloche_error *error)
{
        bool privileged = identity->route == ROUTE_PRIVILEGED;
        scoped_fd int user_namespace = -1;

        if (!order->job.host_network)
                loopback_begin(loopback);
        TRY(privileged ? identity_give_streams(identity, error) : identity_map_self(identity, error));
        /* A name that resolves everywhere, and that tells nothing about the host. */
        if (sethostname("localhost", strlen("localhost")) < 0)
                return fail_errno(error, "cannot name the sandbox");
        TRY(enter_view(order, identity, &user_namespace, error));
        if (!order->job.host_network)
                TRY(loopback_enter(loopback, error));
        if (privileged)
                TRY(identity_enter(identity, user_namespace, error));
        return confine(&order->job, error);
}

void native_supervise(struct order *order, const struct identity *identity)
{
        struct loopback loopback;
        cloche_error error;

        order->job.owns_user = !identity->is_host_root;
        if (build_sandbox(order, identity, &loopback, &error) < 0)
                report_failure(&error);
        supervise(&order->job);
}

static _Noreturn void become_supervisor(struct order *order, const struct identity *identity)
{
        cloche_error error;

        if (detach_from_caller(&error) < 0)
                report_failure(&error);
        /* The keeper's lock and the caller's terminal are not for the sandbox. */
        if (close_range(FD_COUNT, ~0U, 0) < 0) {
                error_set(&error, errno, "cannot close the keeper's descriptors");
                report_failure(&error);
        }
        native_supervise(order, identity);
}

int native_start(struct order *order, const struct identity *identity, int *pidfd, cloche_error *error)
{
        struct identity assumed = *identity;

        TRY(identity_assume(identity, error));
        if (assumed.route == ROUTE_AS_OTHER_USER)
                assumed.route = ROUTE_AS_CALLER;

        pid_t pid = process_clone(native_namespaces(&assumed), pidfd);
        if (pid == 0)
                become_supervisor(order, &assumed);
        if (pid > 0)
                return 0;
        error_set(error, errno, "cannot create the sandbox's namespaces");
        return fail_advising(error, "`cloche doctor` says what this host needs");
}
