/* The process that stays on the host for a launch. */
#include "backend/backend.h"

#include <poll.h>
#include <sys/wait.h>

#include "backend/cgroup.h"
#include "backend/engine/engine.h"
#include "backend/native.h"
#include "backend/private.h"
#include "base/process.h"
#include "supervisor/descendants.h"
#include "supervisor/supervisor.h"

static _Noreturn void supervise_trusted(struct order *order, const struct identity *identity)
{
        cloche_error error;

        if (detach_from_caller(&error) < 0 || identity_assume(identity, &error) < 0)
                report_failure(&error);
        supervise(&order->job);
}

/* A host that lets only bubblewrap create namespaces knows it by this path. */
static int start_automatically(struct order *order, const struct identity *identity, int *pidfd,
                               cloche_error *error)
{
        static const char *bwrap = "/usr/bin/bwrap";
        cloche_error second;

        if ((native_is_restricted(identity) ? fail_in_namespaces(error, "cannot use the sandbox's namespaces")
                                            : native_start(order, identity, pidfd, error)) == 0)
                return 0;
        order->job.backend = BACKEND_BWRAP;
        order->engine.command = (string_list){ &bwrap, 1, 1 };
        /* If this fails too, the first failure is the one to mend. */
        return bwrap_start(order, identity, pidfd, &second);
}

static int start_in_namespaces(struct order *order, struct identity identity, int *pidfd, cloche_error *error)
{
        TRY(identity_assume(&identity, error));
        if (identity.route == ROUTE_AS_OTHER_USER)
                identity.route = ROUTE_AS_CALLER;
        if (order->backend == BACKEND_AUTO)
                return start_automatically(order, &identity, pidfd, error);
        return (order->backend == BACKEND_BWRAP ? bwrap_start : native_start)(order, &identity, pidfd, error);
}

static int start_supervisor(struct order *order, const struct identity *identity, int *pidfd,
                            cloche_error *error)
{
        if (backend_is_container(order->backend))
                return container_start(order, identity, pidfd, error);
        if (order->job.sandboxed)
                return start_in_namespaces(order, *identity, pidfd, error);

        pid_t pid = process_clone(0, pidfd);
        if (pid == 0)
                supervise_trusted(order, identity);
        return pid < 0 ? fail_errno(error, "cannot start the supervisor") : 0;
}

static int see_through(struct order *order, const struct identity *identity, cloche_error *error)
{
        scoped(cgroup_remove) struct cgroup cgroup = { .parent = -1 };
        int supervisor = -1;

        /* An engine has its own cgroup for the container, and a keeper that gives up root could not remove
         * one. */
        if (!backend_is_container(order->backend) &&
            !(order->job.sandboxed && identity->route == ROUTE_AS_OTHER_USER))
                cgroup_create(&order->job, &cgroup);
        TRY(start_supervisor(order, identity, &supervisor, error));
        job_forget_values(&order->job);
        release_descriptors(STDIN_FILENO, FD_PROTOCOL_WRITE, NULL);
        close(FD_RELAY);
        if (order->private_on_disk)
                private_sweep(order->private_on_disk);

        int status = process_reap(&supervisor);
        /* If it was killed, its tree has come to this process. */
        end_descendants(false, NULL, NULL);
        return status > 128 ? fail(error, "the supervisor was killed by signal %d", status - 128) : 0;
}

/* Unless a shell has set its own modes meanwhile. */
static void restore_terminal(const struct order *order)
{
        struct pollfd caller = { .fd = FD_CHANNEL, .events = POLLRDHUP };
        struct termios now = { 0 };

        if (order->restores_terminal && poll(&caller, 1, 0) > 0 && tcgetattr(FD_TERMINAL, &now) == 0 &&
            now.c_lflag == order->terminal_raw.c_lflag && now.c_oflag == order->terminal_raw.c_oflag)
                tcsetattr(FD_TERMINAL, TCSANOW, &order->terminal_before);
}

static int run(struct order *order, cloche_error *error)
{
        struct identity identity;
        scoped_fd int lock = -1;

        TRY(identity_choose(order, &identity, error));
        /* It should not keep the caller's directory in use. */
        if (chdir("/") < 0)
                return fail_errno(error, "cannot leave the caller's directory");
        if (order->private_on_disk)
                TRY(private_create(order->private_on_disk, &identity, &lock, error));

        int result = see_through(order, &identity, error);
        restore_terminal(order);
        if (order->private_on_disk)
                TRY(private_remove(lock, result < 0 ? NULL : error));
        return result;
}

void keep(struct order *order)
{
        cloche_error error;

        if (run(order, &error) < 0)
                report_failure(&error);
        _exit(0);
}
