/* The back ends. Nothing else in Cloche knows one from another. */
#include "backend/backend.h"

#include <stdatomic.h>

#include "backend/engine/engine.h"
#include "backend/landlock/landlock.h"
#include "backend/namespaces.h"
#include "backend/native.h"
#include "base/process.h"
#include "supervisor/start.h"
#include "supervisor/supervisor.h"

static int start_without_sandbox(struct order *order, int *pidfd, cloche_error *error)
{
        pid_t pid = process_clone(0, pidfd);

        if (pid != 0)
                return pid < 0 ? fail_errno(error, "cannot start the supervisor") : 0;
        if (leave_keeper(order, error) < 0 || account_assume(&order->account, error) < 0 ||
            prepare_inheritance(error) < 0)
                report_failure(order->supervisor.channel, error);
        supervise(&order->supervisor);
        supervisor_exit(&order->supervisor);
}

static bool always(const struct order *order)
{
        return order != NULL;
}

static bool unless_restricted(const struct order *order)
{
        return !native_is_restricted(&order->account);
}

static int start_automatically(struct order *order, int *pidfd, cloche_error *error)
{
        static const char *bwrap = SYSTEM_BWRAP;
        cloche_error second;

        order->supervisor.backend = BACKEND_NATIVE;
        if (native_is_restricted(&order->account))
                (void)fail_in_namespaces(error, "cannot use the sandbox's namespaces");
        else if (native_start(order, pidfd, error) == 0)
                return 0;
        order->supervisor.backend = BACKEND_BWRAP;
        order->engine.command = (string_list){ &bwrap, 1, 1 };
        /* If bubblewrap fails too, the first error is the one to report. */
        return bwrap_start(order, pidfd, &second);
}

#define IN_NAMESPACES(name)                                                                    \
        (const struct control[])                                                               \
        {                                                                                      \
                { "backend", name, false }, { "filesystem", "namespace", false },              \
                        { "processes", "namespace", false }, { "network", "namespace", true }, \
                        { "syscalls", "seccomp", false }, { 0 },                               \
        }

/* The last three name what this back end leaves open, unlike the other back ends. */
static const struct control landlock_controls[] = {
        { "backend", "landlock", false },
        { "filesystem", "landlock", false },
        { "processes", "landlock", false },
        { "network", "broker", true },
        { "syscalls", "seccomp", false },
        { "metadata", "none", false },
        { "private_tmp", "none", false },
        { "ingress", "none", true },
        { 0 },
};

static const struct backend backends[] = {
        [BACKEND_AUTO] = { .name = "auto",
                           .start = start_automatically,
                           .is_native = unless_restricted,
                           .starts_as_worker = true },
        [BACKEND_NATIVE] = { .name = "native",
                             .start = native_start,
                             .is_native = always,
                             .starts_as_worker = true,
                             .controls = IN_NAMESPACES("native") },
        [BACKEND_BWRAP] = { .name = "bwrap",
                            .locate = engine_locate,
                            .start = bwrap_start,
                            .starts_as_worker = true,
                            .controls = IN_NAMESPACES("bwrap") },
        [BACKEND_DOCKER] = { .name = "docker",
                             .locate = docker_locate,
                             .check = docker_check,
                             .find_image = client_find_image,
                             .start = docker_start,
                             .has_own_cgroup = true,
                             .controls = IN_NAMESPACES("docker") },
        [BACKEND_PODMAN] = { .name = "podman",
                             .locate = podman_locate,
                             .check = podman_check,
                             .find_image = client_find_image,
                             .start = podman_start,
                             .has_own_cgroup = true,
                             .controls = IN_NAMESPACES("podman") },
        [BACKEND_LANDLOCK] = { .name = "landlock",
                               .check_plan = landlock_check,
                               .complete = landlock_complete,
                               .start = landlock_start,
                               .lacks_namespaces = true,
                               .controls = landlock_controls },
        [BACKEND_NONE] = { .name = "none",
                           .start = start_without_sandbox,
                           .lacks_namespaces = true,
                           .controls =
                                   (const struct control[]){ { "processes", "subreaper", false }, { 0 } } },
};

const struct backend *backend_at(unsigned number)
{
        return &backends[number];
}

unsigned backend_choose(int choice, const struct plan *plan)
{
        if (!plan->profile->sandboxed)
                return BACKEND_NONE;
        /* If Landlock is missing too, the usual back end is tried, and reports why the host has no
         * namespaces. */
        if (choice == BACKEND_AUTO && lacks_namespaces(&plan->user) && landlock_check_host(NULL) == 0)
                return BACKEND_LANDLOCK;
        return (unsigned)choice;
}

const char *backend_notice(int choice, unsigned chosen)
{
        static atomic_flag is_told = ATOMIC_FLAG_INIT;

        if (choice != BACKEND_AUTO || chosen != BACKEND_LANDLOCK || atomic_flag_test_and_set(&is_told))
                return NULL;
        return "this host allows no namespaces, so the sandbox uses Landlock; `cloche doctor` says what "
               "differs, "
               "and --backend landlock leaves this notice out";
}
