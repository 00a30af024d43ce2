/* What network grants change in a view. */
#include "plan/steps.h"

#include "base/file.h"
#include "base/path.h"
#include "plan/view/guards.h"

#define LARGEST_SYSTEM_FILE MIB

/* An allowed name must not lead to its real address, which the sandbox cannot reach. */
static void cover_hosts(struct planner *planner)
{
        const char *path = path_canonical(planner->arena, "/etc/hosts"), *kept = LOOPBACK_NAMES;
        scoped_buffer struct buffer text = { 0 };

        if (path && read_file(path, LARGEST_SYSTEM_FILE, &text, NULL) == 0)
                kept = network_filter_hosts(planner->arena, &planner->plan->network, buffer_bytes(&text));
        if (path && kept)
                view_cover(&planner->view, path, COVER_CONTENT, kept);
}

/* If the file is missing, programs ask the loopback by default, which is where the resolver listens. */
static void cover_resolver(struct planner *planner)
{
        const char *path = path_canonical(planner->arena, "/etc/resolv.conf");

        if (path)
                view_cover(&planner->view, path, COVER_CONTENT, RESOLVER_SETTINGS);
}

/* Shows the caller's known_hosts in the worker's home. If that home is a volume, Cloche leaves it alone,
 * shows the file elsewhere and tells ssh where. */
static int show_known_hosts(struct planner *planner, cloche_error *error)
{
        struct grant grant = { .path = path_join(planner->arena, planner->home, ".ssh/known_hosts"),
                               .target = SANDBOX_HOME "/.ssh/known_hosts",
                               .rank = RANK_READ,
                               .optional = true };

        if (!view_is_free(&planner->view, grant.target)) {
                grant.target = NETWORK_FOLDER "/known_hosts";
                planner->ssh_settings =
                        arena_format(planner->arena,
                                     "Host *\nUserKnownHostsFile ~/.ssh/known_hosts ~/.ssh/known_hosts2 %s\n",
                                     grant.target);
        }
        TRY(judge_links(planner, &grant, error));
        return view_show(&planner->view, &grant, error);
}

int show_network(struct planner *planner, cloche_error *error)
{
        const struct network_setup *setup = &planner->plan->network.setup;

        if (setup->resolves && !planner->spec->image) {
                cover_hosts(planner);
                cover_resolver(planner);
        }
        if (setup->trusts || setup->lends_agent)
                view_place(&planner->view,
                           (struct rule){ .kind = RULE_SCRATCH,
                                          .target = NETWORK_FOLDER,
                                          .directory = true,
                                          .writable = true },
                           RANK_SYSTEM);
        return setup->lends_agent && planner->home ? show_known_hosts(planner, error) : 0;
}
