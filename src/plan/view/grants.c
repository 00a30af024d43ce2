/* What a sandbox shows: its own frame, the profile's part of the system, and what the spec grants. */
#include "plan/steps.h"

#include <sys/stat.h>

#include "base/matches.h"
#include "plan/view/guards.h"
#include "plan/view/staging.h"

static const struct rule frame[] = {
        { .kind = RULE_PROC, .target = "/proc", .source = "/proc", .directory = true, .writable = true },
        { .kind = RULE_SCRATCH, .target = "/tmp", .directory = true, .writable = true },
        { .kind = RULE_PRIVATE, .target = SANDBOX_PRIVATE_DIRECTORY, .directory = true, .writable = true },
        { .kind = RULE_SCRATCH, .target = "/dev/shm", .directory = true, .writable = true },
        { .kind = RULE_TERMINALS, .target = "/dev/pts", .directory = true, .writable = true },
        { .kind = RULE_DEVICE, .target = "/dev/null", .source = "/dev/null" },
        { .kind = RULE_DEVICE, .target = "/dev/zero", .source = "/dev/zero" },
        { .kind = RULE_DEVICE, .target = "/dev/full", .source = "/dev/full" },
        { .kind = RULE_DEVICE, .target = "/dev/random", .source = "/dev/random" },
        { .kind = RULE_DEVICE, .target = "/dev/urandom", .source = "/dev/urandom" },
        { .kind = RULE_DEVICE, .target = "/dev/tty", .source = "/dev/tty" },
        { .kind = RULE_LINK, .target = "/dev/ptmx", .source = "pts/ptmx" },
        { .kind = RULE_LINK, .target = "/dev/fd", .source = "/proc/self/fd" },
        { .kind = RULE_LINK, .target = "/dev/stdin", .source = "/proc/self/fd/0" },
        { .kind = RULE_LINK, .target = "/dev/stdout", .source = "/proc/self/fd/1" },
        { .kind = RULE_LINK, .target = "/dev/stderr", .source = "/proc/self/fd/2" },
};

static int show_system_path(struct planner *planner, const char *path, cloche_error *error)
{
        return view_show(&planner->view,
                         &(struct grant){ .path = path, .rank = RANK_SYSTEM, .optional = true }, error);
}

static int show_system_matches(struct planner *planner, const char *pattern, cloche_error *error)
{
        string_list paths = path_matches(planner->arena, pattern);

        list_each (path, &paths)
                TRY(show_system_path(planner, *path, error));
        return 0;
}

static int show_system(struct planner *planner, cloche_error *error)
{
        /* These are often links into /run. */
        static const char *const for_host_network[] = { "/etc/resolv.conf", "/etc/hosts" };

        for (size_t i = 0; i < COUNT(frame); i++)
                view_place(&planner->view, frame[i], RANK_SYSTEM);
        TRY(show_system_path(planner, "/sys/devices/system/cpu", error));
        if (planner->spec->allows_perf)
                TRY(show_system_matches(planner, "/sys/bus/event_source/devices/*", error));
        for (const char *const *path = planner->plan->profile->system_paths; !planner->spec->image && *path;
             path++)
                TRY(strchr(*path, '*') ? show_system_matches(planner, *path, error)
                                       : show_system_path(planner, *path, error));
        for (size_t i = 0; planner->plan->host_network && i < COUNT(for_host_network); i++)
                TRY(show_system_path(planner, for_host_network[i], error));
        /* The host's certificates would be read-only, and a worker that installs packages into an image
         * must be able to add its own. */
        bool installs = planner->plan->image.writable && planner->spec->as_root;
        return planner->plan->host_network && !installs ? show_system_path(planner, "/etc/ssl/certs", error)
                                                        : 0;
}

static int show(struct planner *planner, struct grant grant, cloche_error *error)
{
        /* Without a sandbox the worker sees everything. A missing path is still refused, as in every
         * profile. */
        if (!planner->plan->profile->sandboxed)
                return access(grant.path, F_OK) == 0 ? 0 : fail_to_show(&grant, error);

        if (grant.rank != RANK_HELPER)
                TRY(judge_links(planner, &grant, error));
        return view_show(&planner->view, &grant, error);
}

static int show_each(struct planner *planner, const string_list *paths, struct grant grant,
                     cloche_error *error)
{
        list_each (path, paths) {
                grant.path = *path;
                TRY(show(planner, grant, error));
        }
        return 0;
}

static int show_workspace(struct planner *planner, cloche_error *error)
{
        /* A workspace that holds the home is read-only unless --write names it. Masking the home's dot
         * entries is not enough, because a worker could add a missing one, such as .bash_profile. */
        planner->plan->home_is_read_only =
                planner->plan->profile->writable_workspace && holds_home(planner, planner->plan->workspace);
        bool writable = planner->plan->profile->writable_workspace && !planner->plan->home_is_read_only;

        list_each (path, &planner->spec->writes) {
                const char *granted = writable ? NULL : path_canonical(planner->arena, *path);

                writable = writable || (granted && path_below(planner->plan->workspace, granted));
        }
        planner->plan->home_is_read_only &= !writable;
        TRY(stage_directory(planner, planner->plan->workspace, error));
        return show(planner,
                    (struct grant){
                            .path = planner->spec->workspace, .rank = RANK_WORKSPACE, .writable = writable },
                    error);
}

/* The path that a volume's or a tmpfs's target has in the sandbox. This fills in {worker}, and resolves
 * the links of the system and the workspace, such as /bin where it leads to /usr/bin. */
static const char *locate_target(struct planner *planner, const char *target)
{
        if (*target != '/')
                return plan_realize(planner->arena, target, SANDBOX_PRIVATE_DIRECTORY);

        for (const char *const *path = planner->plan->profile->system_paths; !planner->spec->image && *path;
             path++) {
                const char *below = path_below(target, *path);
                const char *canonical = below ? path_canonical(planner->arena, *path) : NULL;

                if (canonical)
                        return path_join(planner->arena, canonical, below);
        }
        const char *below = planner->plan->workspace ? path_below(target, planner->spec->workspace) : NULL;
        return below ? path_join(planner->arena, planner->plan->workspace, below)
                     : arena_string(planner->arena, target);
}

static int check_secret_files_stay_private(const struct planner *planner, const char *target,
                                           cloche_error *error)
{
        list_each (variable, &planner->plan->variables)
                if (variable->kind == VARIABLE_SECRET_FILE &&
                    same(target, SANDBOX_PRIVATE_DIRECTORY "/runtime"))
                        return fail(error,
                                    "a volume on {worker}/runtime would keep the secret file %s on the host",
                                    variable->name);
        return 0;
}

static int show_volumes(struct planner *planner, cloche_error *error)
{
        list_each (volume, &planner->spec->volumes) {
                struct grant grant = { .path = volume->source,
                                       .target = locate_target(planner, volume->target),
                                       .rank = RANK_VOLUME,
                                       .writable = volume->writable };

                TRY(check_secret_files_stay_private(planner, grant.target, error));
                TRY(show(planner, grant, error));
        }
        list_each (path, &planner->spec->tmpfs) {
                const char *target = locate_target(planner, *path);

                TRY(view_check_target(target, error));
                view_place(
                        &planner->view,
                        (struct rule){
                                .kind = RULE_SCRATCH, .target = target, .directory = true, .writable = true },
                        RANK_VOLUME);
        }
        return 0;
}

int resolve_grants(struct planner *planner, cloche_error *error)
{
        const cloche_spec *spec = planner->spec;

        if (planner->plan->profile->sandboxed) {
                planner->home = find_home(planner);
                TRY(show_system(planner, error));
                TRY(judge_destinations(planner, error));
        }
        if (planner->plan->workspace)
                TRY(show_workspace(planner, error));
        TRY(show_each(planner, &spec->inputs, (struct grant){ .rank = RANK_INPUT }, error));
        TRY(show_each(planner, &spec->reads, (struct grant){ .rank = RANK_READ }, error));
        TRY(show_each(planner, &spec->writes, (struct grant){ .rank = RANK_WRITE, .writable = true }, error));
        TRY(show_each(planner, &spec->outputs, (struct grant){ .rank = RANK_WRITE, .writable = true },
                      error));
        TRY(show_each(planner, &spec->devices, (struct grant){ .rank = RANK_WRITE, .device = true }, error));
        if (planner->plan->exec.wrapper)
                TRY(show(planner, (struct grant){ .path = planner->plan->exec.wrapper, .rank = RANK_HELPER },
                         error));
        if (planner->plan->exec.killer)
                TRY(show(planner, (struct grant){ .path = planner->plan->exec.killer, .rank = RANK_HELPER },
                         error));
        TRY(show_volumes(planner, error));
        return planner->plan->profile->sandboxed ? protect_git(planner, error) : 0;
}
