#include "lookout/checkouts.h"

#include "base/path.h"
#include "base/untrusted.h"
#include "lookout/scope.h"
#include "lookout/table.h"
#include "lookout/ways.h"
#include "plan/rejudge.h"

/* Where the worker may write git's config, what that names is its own choice. */
static string_list hosts_checkouts(struct sentry *sentry)
{
        struct arena *round = &sentry->round;
        string_list checkouts = { 0 };

        list_each (checkout, &sentry->plan->watchlist.checkouts) {
                const char *entry = path_canonical(round, path_join(round, *checkout, ".git"));

                if (entry && scope_has_file(sentry->plan, round, entry))
                        list_add(round, &checkouts, *checkout);
        }
        return checkouts;
}

watched_list checkouts_protect_obeyed(struct sentry *sentry)
{
        struct arena *round = &sentry->round;
        const string_list checkouts = hosts_checkouts(sentry);
        struct obeyed obeyed = { 0 };

        if (scope_is_everything(sentry->plan) ||
            find_obeyed_again(sentry->plan, round, &checkouts, &obeyed, first_failure(sentry)) < 0)
                return obeyed.files;
        list_each (path, &obeyed.paths)
                if (!scope_has_file(sentry->plan, round, *path))
                        covering_protect(&sentry->covering, *path, first_failure(sentry));
        vacancies_judge(sentry, &obeyed.reserved);
        list_each (folder, &obeyed.hook_folders) {
                table_put_text(round, &sentry->hook_folders, *folder, "");
                ways_add(sentry, *folder);
        }
        return obeyed.files;
}

bool checkouts_has_linked_hook(struct sentry *sentry, const char *path)
{
        struct stat status;

        return json_object_get(sentry->hook_folders, path_parent(&sentry->round, path)) &&
               look_at(&sentry->round, path, &status) && S_ISLNK(status.st_mode);
}

/* Where the worker may write the index, it may itself have added the path. */
static bool shows_hosts_repository(struct sentry *sentry, const char *repository)
{
        return scope_has_file(sentry->plan, &sentry->round, path_join(&sentry->round, repository, "index")) &&
               covering_targets(&sentry->covering, &(struct finding){ .canonical = repository }).count;
}

/* A mask on the repository would not do, since the worker may hold its folders open. */
int checkouts_check_history(struct sentry *sentry, cloche_error *error)
{
        list_each (mask, &sentry->plan->watchlist.masks) {
                const string_list repositories = repositories_to_hide(sentry->plan, &sentry->round, mask);

                list_each (repository, &repositories)
                        if (shows_hosts_repository(sentry, *repository))
                                return fail(error,
                                            "cannot keep %s masked: git tracks it now, so the worker could "
                                            "read it in %s; "
                                            "a new launch will hide that",
                                            mask->path, *repository);
        }
        return 0;
}
