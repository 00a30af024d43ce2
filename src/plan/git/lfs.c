/* Git LFS writes into .git even for `git status`, and is often set up in a config that a worker lacks. */
#include "plan/git/guard.h"

#include "base/path.h"
#include "base/untrusted.h"
#include "base/words.h"

#define FILTER(process) "[filter \"lfs\"]\n\tprocess = \"" process "\"\n\trequired = true\n"

/* The filter gets a store of its own for as long as it runs. Links to the repository's objects let it read
 * those, and keep it from storing an unchanged file again. */
#define WITH_OWN_STORE                                                                               \
        "store=$(mktemp -d) || exit; trap 'rm -rf \\\"$store\\\"' EXIT; "                            \
        "(cd \\\"$(git rev-parse --git-common-dir)\\\" && "                                          \
        "cp -Rs \\\"$PWD/lfs/objects\\\" \\\"$store\\\") 2>/dev/null; chmod -R u+w \\\"$store\\\"; " \
        "git -c lfs.storage=\\\"$store\\\" lfs filter-process"

static bool worker_has_lfs(struct planner *planner)
{
        string_list folders = split_words(planner->arena, plan_variable(planner->plan, "PATH")->value, ":");

        list_each (folder, &folders) {
                const char *program =
                        **folder == '/'
                                ? planner_host_path(planner, path_join(planner->arena, *folder, "git-lfs"))
                                : NULL;

                if (program && access(program, X_OK) == 0)
                        return true;
        }
        /* The host cannot look into an engine's image. */
        return planner->spec->image && !planner->plan->image.root;
}

static bool has_filter(const struct git_config *config)
{
        list_each (setting, &config->settings)
                if (same(setting->section, "filter") && same(setting->subsection ?: "", "lfs"))
                        return true;
        return false;
}

static bool worker_has_filter(struct planner *planner, const struct git_config *repositorys)
{
        static const char *const others[] = { "/etc/gitconfig", SANDBOX_HOME "/.gitconfig",
                                              SANDBOX_PRIVATE_DIRECTORY "/config/git/config" };

        for (size_t i = 0; i < COUNT(others); i++) {
                const char *path = planner_host_path(planner, others[i]);
                struct git_config config =
                        path ? git_config_read(planner->arena, path) : (struct git_config){ 0 };

                if (has_filter(&config))
                        return true;
        }
        return has_filter(repositorys) || (planner->spec->image && !planner->plan->image.root);
}

const char *settings_for_lfs(const struct guard *guard, const char *path, const struct git_config *config)
{
        struct planner *planner = guard->planner;
        const char *store = path_join(guard->arena, path_parent(guard->arena, path), "lfs");

        if (!guard->checkout || !same(path_name(path), "config") ||
            !look_at(guard->arena, store, &(struct stat){ 0 }) || !worker_has_lfs(planner))
                return NULL;
        if (!guard->writable && !view_grants(&planner->view, store, RANK_WRITE))
                return FILTER(WITH_OWN_STORE);
        /* Without it, a commit would put the large files themselves into git. */
        return worker_has_filter(planner, config) ? NULL : FILTER("git-lfs filter-process");
}
