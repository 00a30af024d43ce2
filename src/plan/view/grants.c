/* What a sandbox shows: its own frame, the profile's part of the system, and what the spec grants. */
#include "plan/steps.h"

#include <sys/stat.h>

#include "base/path.h"
#include "plan/view/guards.h"

static const struct mount frame[] = {
        { .kind = MOUNT_PROC, .target = "/proc", .source = "/proc", .directory = true, .writable = true },
        { .kind = MOUNT_SCRATCH, .target = "/tmp", .directory = true, .writable = true },
        { .kind = MOUNT_PRIVATE, .target = SANDBOX_PRIVATE_DIRECTORY, .directory = true, .writable = true },
        { .kind = MOUNT_SCRATCH, .target = "/dev/shm", .directory = true, .writable = true },
        { .kind = MOUNT_TERMINALS, .target = "/dev/pts", .directory = true, .writable = true },
        { .kind = MOUNT_DEVICE, .target = "/dev/null", .source = "/dev/null" },
        { .kind = MOUNT_DEVICE, .target = "/dev/zero", .source = "/dev/zero" },
        { .kind = MOUNT_DEVICE, .target = "/dev/full", .source = "/dev/full" },
        { .kind = MOUNT_DEVICE, .target = "/dev/random", .source = "/dev/random" },
        { .kind = MOUNT_DEVICE, .target = "/dev/urandom", .source = "/dev/urandom" },
        { .kind = MOUNT_DEVICE, .target = "/dev/tty", .source = "/dev/tty" },
        { .kind = MOUNT_LINK, .target = "/dev/ptmx", .source = "pts/ptmx" },
        { .kind = MOUNT_LINK, .target = "/dev/fd", .source = "/proc/self/fd" },
        { .kind = MOUNT_LINK, .target = "/dev/stdin", .source = "/proc/self/fd/0" },
        { .kind = MOUNT_LINK, .target = "/dev/stdout", .source = "/proc/self/fd/1" },
        { .kind = MOUNT_LINK, .target = "/dev/stderr", .source = "/proc/self/fd/2" },
};

static int show_system_path(struct plan *plan, const char *path, cloche_error *error)
{
        return view_show(&plan->view, &(struct grant){ .path = path, .rank = RANK_SYSTEM, .optional = true },
                         error);
}

static int show_system(struct plan *plan, cloche_error *error)
{
        /* These are often links into /run. */
        static const char *const for_host_network[] = { "/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs" };

        for (size_t i = 0; i < COUNT(frame); i++)
                view_place(&plan->view, frame[i], RANK_SYSTEM);
        TRY(show_system_path(plan, "/sys/devices/system/cpu", error));
        for (const char *const *path = plan->profile->system_paths; !plan->spec->image && *path; path++)
                TRY(show_system_path(plan, *path, error));
        for (size_t i = 0; plan->host_network && i < COUNT(for_host_network); i++)
                TRY(show_system_path(plan, for_host_network[i], error));
        return 0;
}

static int show(struct plan *plan, struct grant grant, cloche_error *error)
{
        /* Without a sandbox all is shown, but a mistake should come out in every profile. */
        if (!plan->profile->sandboxed)
                return access(grant.path, F_OK) == 0 ? 0 : fail_to_show(&grant, error);

        if (grant.rank != RANK_HELPER)
                TRY(judge_links(plan, &grant, error));
        return view_show(&plan->view, &grant, error);
}

static int show_each(struct plan *plan, const string_list *paths, struct grant grant, cloche_error *error)
{
        list_each (path, paths) {
                grant.path = *path;
                TRY(show(plan, grant, error));
        }
        return 0;
}

static int show_workspace(struct plan *plan, cloche_error *error)
{
        /* Even with its dot entries masked, a worker could add the ones that are missing. */
        plan->home_is_read_only =
                plan->profile->writable_workspace && plan->home && path_below(plan->home, plan->workspace);
        bool writable = plan->profile->writable_workspace && !plan->home_is_read_only;

        list_each (path, &plan->spec->writes) {
                const char *granted = writable ? NULL : path_canonical(&plan->arena, *path);

                writable = writable || (granted && path_below(plan->workspace, granted));
        }
        plan->home_is_read_only &= !writable;
        return show(
                plan,
                (struct grant){ .path = plan->spec->workspace, .rank = RANK_WORKSPACE, .writable = writable },
                error);
}

/* A target as the sandbox has it: below the private directory, or behind a link such as a merged /usr's /bin.
 */
static const char *locate_target(struct plan *plan, const char *target)
{
        if (*target != '/')
                return plan_realize(&plan->arena, target, SANDBOX_PRIVATE_DIRECTORY);

        for (const char *const *path = plan->profile->system_paths; !plan->spec->image && *path; path++) {
                const char *below = path_below(target, *path);
                const char *canonical = below ? path_canonical(&plan->arena, *path) : NULL;

                if (canonical)
                        return path_join(&plan->arena, canonical, below);
        }
        const char *below = plan->workspace ? path_below(target, plan->spec->workspace) : NULL;
        return below ? path_join(&plan->arena, plan->workspace, below) : target;
}

static int check_secret_files_stay_private(const struct plan *plan, const char *target, cloche_error *error)
{
        list_each (variable, &plan->variables)
                if (variable->kind == VARIABLE_SECRET_FILE &&
                    same(target, SANDBOX_PRIVATE_DIRECTORY "/runtime"))
                        return fail(error,
                                    "a volume on {worker}/runtime would keep the secret file %s on the host",
                                    variable->name);
        return 0;
}

static int show_volumes(struct plan *plan, cloche_error *error)
{
        list_each (volume, &plan->spec->volumes) {
                struct grant grant = { .path = volume->source,
                                       .target = locate_target(plan, volume->target),
                                       .rank = RANK_VOLUME,
                                       .writable = volume->writable };

                TRY(check_secret_files_stay_private(plan, grant.target, error));
                TRY(show(plan, grant, error));
        }
        list_each (path, &plan->spec->tmpfs) {
                const char *target = locate_target(plan, *path);

                TRY(view_check_target(target, error));
                view_place(&plan->view,
                           (struct mount){ .kind = MOUNT_SCRATCH,
                                           .target = target,
                                           .directory = true,
                                           .writable = true },
                           RANK_VOLUME);
        }
        return 0;
}

int resolve_grants(struct plan *plan, cloche_error *error)
{
        const cloche_spec *spec = plan->spec;

        if (plan->profile->sandboxed) {
                plan->home = find_home(plan);
                TRY(show_system(plan, error));
                TRY(judge_destinations(plan, error));
        }
        if (plan->workspace)
                TRY(show_workspace(plan, error));
        TRY(show_each(plan, &spec->inputs, (struct grant){ .rank = RANK_INPUT }, error));
        TRY(show_each(plan, &spec->reads, (struct grant){ .rank = RANK_READ }, error));
        TRY(show_each(plan, &spec->writes, (struct grant){ .rank = RANK_WRITE, .writable = true }, error));
        TRY(show_each(plan, &spec->outputs, (struct grant){ .rank = RANK_WRITE, .writable = true }, error));
        TRY(show_each(plan, &spec->devices, (struct grant){ .rank = RANK_WRITE, .device = true }, error));
        if (plan->exec.wrapper)
                TRY(show(plan, (struct grant){ .path = plan->exec.wrapper, .rank = RANK_HELPER }, error));
        if (plan->exec.killer)
                TRY(show(plan, (struct grant){ .path = plan->exec.killer, .rank = RANK_HELPER }, error));
        TRY(show_volumes(plan, error));
        return plan->profile->sandboxed ? protect_git(plan, error) : 0;
}
