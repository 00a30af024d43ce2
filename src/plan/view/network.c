/* What network grants change in a view. */
#include "plan/steps.h"

#include "base/file.h"
#include "base/path.h"
#include "base/untrusted.h"
#include "plan/view/guards.h"
#include "plan/view/image.h"

#define LARGEST_SYSTEM_FILE MIB

/* An allowed name must not lead to its real address, which the sandbox cannot reach. */
static void cover_hosts(struct plan *plan)
{
        const char *path = path_canonical(&plan->arena, "/etc/hosts"), *kept = LOOPBACK_NAMES;
        scoped_buffer struct buffer text = { 0 };

        if (path && read_file(path, LARGEST_SYSTEM_FILE, &text, NULL) == 0)
                kept = network_filter_hosts(&plan->arena, &plan->network, buffer_bytes(&text));
        if (path && kept)
                view_cover(&plan->view, path, COVER_CONTENT, kept);
}

/* If the file is missing, or a link to one that is not shown, programs ask the same address by default. */
static void cover_resolver(struct plan *plan)
{
        const char *path = path_canonical(&plan->arena, "/etc/resolv.conf");

        if (path)
                view_cover(&plan->view, path, COVER_CONTENT, RESOLVER_SETTINGS);
}

/* ssh refuses to run for a user who is not in this file, as those of a directory service or of an image's
 * host are not. Gives the home that ssh will find. */
static const char *provide_user(struct plan *plan)
{
        static const char own_home[] = SANDBOX_PRIVATE_DIRECTORY "/home";
        const char *users = plan->image.root ? plan_host_path(plan, SYSTEM_USERS)
                                             : path_canonical(&plan->arena, SYSTEM_USERS);
        scoped_fd int file = users ? open_regular(&plan->arena, users, &(struct stat){ 0 }) : -1;
        const char *home = file >= 0 ? home_in_passwd(&plan->arena, users, NULL) : NULL;
        /* The host cannot look into it. */
        bool in_engines_image = plan->spec->image && !plan->image.root;
        scoped_buffer struct buffer text = { 0 };

        if (home || file < 0 || in_engines_image ||
            read_stream(file, users, LARGEST_SYSTEM_FILE, &text, NULL) < 0)
                return home;

        const char *content = arena_format(&plan->arena, "worker:x:%u:%u::%s:/bin/sh\n%s", geteuid(),
                                           getegid(), own_home, buffer_bytes(&text).data);
        if (plan->image.root)
                view_place(&plan->view,
                           (struct mount){ .kind = MOUNT_FILE, .source = content, .target = SYSTEM_USERS },
                           RANK_SYSTEM);
        else
                view_cover(&plan->view, users, COVER_CONTENT, content);
        return own_home;
}

static bool may_use_ssh(const struct network *network)
{
        list_each (grant, &network->hosts)
                if (grant->port && grant->port != 80 && grant->port != 443)
                        return true;
        return network->setup.lends_agent;
}

static int show_known_hosts(struct plan *plan, const char *home, cloche_error *error)
{
        static const char known_hosts[] = ".ssh/known_hosts";
        struct grant grant = { .path = path_join(&plan->arena, plan->home, known_hosts),
                               .target = same(home, plan->home) ? NULL
                                                                : path_join(&plan->arena, home, known_hosts),
                               .rank = RANK_READ,
                               .optional = true };

        TRY(judge_links(plan, &grant, error));
        return view_show(&plan->view, &grant, error);
}

int show_network(struct plan *plan, cloche_error *error)
{
        const struct network_setup *setup = &plan->network.setup;

        if (setup->resolves && !plan->spec->image) {
                cover_hosts(plan);
                cover_resolver(plan);
        }
        if (setup->trusts || setup->lends_agent)
                view_place(&plan->view,
                           (struct mount){ .kind = MOUNT_SCRATCH,
                                           .target = NETWORK_FOLDER,
                                           .directory = true,
                                           .writable = true },
                           RANK_SYSTEM);

        /* ssh looks for its files there, whatever HOME says. */
        const char *home = may_use_ssh(&plan->network) ? provide_user(plan) : NULL;
        return setup->lends_agent && plan->home && home && *home == '/' ? show_known_hosts(plan, home, error)
                                                                        : 0;
}
