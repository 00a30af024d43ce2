#include "lookout/worktrees.h"

#include "base/path.h"
#include "base/untrusted.h"
#include "lookout/ways.h"
#include "plan/git/config.h"

void worktrees_begin(struct sentry *sentry)
{
        /* Without mounts the worker's git sees that the host's paths exist. */
        if (sentry->covering.in_place)
                return;
        list_each (repository, &sentry->plan->watchlist.writable_repositories) {
                /* Git removes `worktrees` with the last one. */
                ways_add(sentry, *repository);
                ways_add(sentry, path_join(&sentry->round, *repository, "worktrees"));
        }
}

bool worktrees_has_folder(struct sentry *sentry, const char *folder)
{
        const char *holder = path_parent(&sentry->round, folder);

        return !sentry->covering.in_place && same(path_name(holder), "worktrees") &&
               list_has(&sentry->plan->watchlist.writable_repositories, path_parent(&sentry->round, holder));
}

/* The worker can write `pointer`. So the host's file counts only if it points back, or the cover would tell
 * which files the host has. */
static bool names_unseen_worktree(struct sentry *sentry, const char *pointer)
{
        struct arena *round = &sentry->round;
        const char *entry = git_pointer(round, pointer, "");
        const char *back = entry ? git_pointer(round, entry, "gitdir: ") : NULL;

        if (!back || !same(path_canonical(round, back) ?: "", path_parent(round, pointer)))
                return false;

        const char *shown = plan_host_path(sentry->plan, round, entry);
        return !shown || !look_at(round, shown, &(struct stat){ 0 });
}

void worktrees_judge(struct sentry *sentry, const char *folder)
{
        struct arena *round = &sentry->round;
        const char *pointer = path_join(round, folder, "gitdir"), *content = NULL;
        struct finding finding = { .path = pointer, .canonical = pointer };
        const string_list targets = covering_targets(&sentry->covering, &finding);
        struct stat status;

        if (targets.count && look_at(round, pointer, &status) && S_ISREG(status.st_mode)) {
                finding.inode = inode_key(round, &status);
                changes_watch_file(&sentry->changes, pointer, true);
                /* Git asks only that the path exists and is no other worktree's, so the file can name itself.
                 */
                if (names_unseen_worktree(sentry, pointer))
                        content = arena_format(round, "%s\n", targets.items[0]);
        }
        covering_set(&sentry->covering, &finding, content, first_failure(sentry));
}
