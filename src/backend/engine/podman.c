/* What is particular to Podman. */
#include <fcntl.h>
#include <sys/param.h>

#include "backend/engine/client.h"
#include "backend/engine/engine.h"
#include "base/file.h"

int podman_locate(const char *name, const struct engine_request *request, struct arena *arena,
                  struct engine *engine, cloche_error *error)
{
        TRY(client_locate(name, request, arena, engine, error));
        /* This overrides containers.conf. */
        if (!client_setting(engine, "CONTAINER_HOST"))
                list_add(arena, &engine->command, "--remote=false");
        return arena_check(arena, 0, error);
}

int podman_check(const struct engine *engine, struct arena *arena, cloche_error *error)
{
        (void)arena;
        if (client_setting(engine, "CONTAINER_CONNECTION"))
                return fail(error, "CONTAINER_CONNECTION may name an engine on another machine; " LOCAL_ONLY);
        return client_check_address(engine, "CONTAINER_HOST", error);
}

/* Podman passes 0 and -1 on as 0, which runc 1.4 takes for one process. So this asks for the kernel's own
 * limit. Where a user has no pids controller, Podman sets no limit by itself and fails on any that is named.
 */
static void lift_process_limit(struct engine_run *run)
{
        const uid_t user = geteuid();
        const char *controller = arena_format(
                &run->arena, "/sys/fs/cgroup/user.slice/user-%u.slice/user@%u.service/pids.max", user, user);

        if (user == 0 || access(controller, F_OK) == 0)
                engine_add(run, "--pids-limit=4194304");
}

/* Podman's defaults would be limits that nobody asked for, or above what the caller may set. */
static void add_podman_options(struct engine_run *run)
{
        const struct rlimit *limits = run->handover.resource_limits;
        unsigned long long files = limits[RLIMIT_NOFILE].rlim_max, processes = limits[RLIMIT_NPROC].rlim_max;
        char pid_max[24];

        /* Podman lowers its own limit to pid_max, and may be unable to raise it again. */
        if (read_setting(AT_FDCWD, "/proc/sys/kernel/pid_max", pid_max, sizeof pid_max) == 0)
                processes = MIN(processes, strtoull(pid_max, NULL, 10));
        lift_process_limit(run);
        engine_add(run, "--http-proxy=false", "--read-only-tmpfs=false", "--image-volume=ignore",
                   "--pid=private", "--uts=private", arena_format(&run->arena, "--ulimit=nofile=%llu", files),
                   arena_format(&run->arena, "--ulimit=nproc=%llu", processes));
}

int podman_start(struct order *order, int *pidfd, cloche_error *error)
{
        return container_start(order, add_podman_options, pidfd, error);
}
