/* What network grants change in a view. */
#include "plan/steps.h"

#include "base/file.h"
#include "base/path.h"
#include "base/untrusted.h"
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

/* If the file is missing, or a link to one that is not shown, programs ask the same address by default. */
static void cover_resolver(struct planner *planner)
{
        const char *path = path_canonical(planner->arena, "/etc/resolv.conf");

        if (path)
                view_cover(&planner->view, path, COVER_CONTENT, RESOLVER_SETTINGS);
}

/* ssh refuses to run for a user who is not in this file, as those of a directory service or of an image's
 * host are not. Gives the home that ssh will find. */
static const char *provide_user(struct planner *planner)
{
        static const char own_home[] = SANDBOX_PRIVATE_DIRECTORY "/home";
        const char *users = planner->plan->image.root ? planner_host_path(planner, SYSTEM_USERS)
                                                      : path_canonical(planner->arena, SYSTEM_USERS);
        scoped_fd int file = users ? open_regular(planner->arena, users, &(struct stat){ 0 }) : -1;
        const char *home = file >= 0 ? home_in_passwd(planner->arena, users, NULL) : NULL;
        /* The host cannot look into it. */
        bool in_engines_image = planner->spec->image && !planner->plan->image.root;
        scoped_buffer struct buffer text = { 0 };

        if (home || file < 0 || in_engines_image ||
            read_stream(file, users, LARGEST_SYSTEM_FILE, &text, NULL) < 0)
                return home;

        const char *content = arena_format(planner->arena, "worker:x:%u:%u::%s:/bin/sh\n%s", geteuid(),
                                           getegid(), own_home, buffer_bytes(&text).data);
        if (planner->plan->image.root)
                view_place(&planner->view,
                           (struct rule){ .kind = RULE_FILE, .source = content, .target = SYSTEM_USERS },
                           RANK_SYSTEM);
        else
                view_cover(&planner->view, users, COVER_CONTENT, content);
        return own_home;
}

static bool may_use_ssh(const struct network *network)
{
        list_each (grant, &network->hosts)
                if (grant->port && grant->port != 80 && grant->port != 443)
                        return true;
        return network->setup.lends_agent;
}

static int show_known_hosts(struct planner *planner, const char *home, cloche_error *error)
{
        static const char known_hosts[] = ".ssh/known_hosts";
        struct grant grant = { .path = path_join(planner->arena, planner->home, known_hosts),
                               .target = same(home, planner->home)
                                                 ? NULL
                                                 : path_join(planner->arena, home, known_hosts),
                               .rank = RANK_READ,
                               .optional = true };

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

        /* ssh looks for its files there, whatever HOME says. */
        const char *home = may_use_ssh(&planner->plan->network) ? provide_user(planner) : NULL;
        return setup->lends_agent && planner->home && home && *home == '/'
                       ? show_known_hosts(planner, home, error)
                       : 0;
}
