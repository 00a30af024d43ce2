/* Decides which checkouts are guarded: those that are granted, nested in the workspace, or around a grant. */
#include "plan/git/guard.h"
#include "plan/view/guards.h"

#include "base/path.h"
#include "base/untrusted.h"
#include "plan/git/repository.h"
#include "plan/view/view.h"

int protect_git(struct planner *planner, cloche_error *error)
{
        bool has_grants = false;

        list_each (grant, &planner->view.placements)
                has_grants |= grant->rule.kind == RULE_SHOW && grant->rank >= RANK_INPUT;
        guard_callers_config(planner, has_grants);
        for (size_t i = 0, count = planner->view.placements.count; i < count; i++) {
                struct placement grant = planner->view.placements.items[i];

                if (grant.rule.kind == RULE_SHOW && grant.rule.directory && grant.rank >= RANK_INPUT)
                        TRY(guard_directory(planner, grant.rule.source, grant.rule.writable, false, error));
        }
        planner->git.first_mask = planner->view.covers.count;
        return 0;
}

/* Some tools leave an empty .git, only to stop git from looking further up. */
static bool is_checkout(struct arena *arena, const char *directory)
{
        const char *entry = path_join(arena, directory, ".git");

        return git_pointer(arena, entry, "gitdir: ") || git_is_repository(arena, entry) || errno == EACCES;
}

/* Whether the worker may write a nested checkout's repository. A --write for a folder above it allows
 * that, since a build clones into its own folder. So does a --write for the .git of a checkout above it. */
static bool may_write_nested(struct planner *planner, const char *checkout)
{
        for (const char *path = checkout;
             !same(path, planner->plan->workspace) && !same(path, "/") && !planner->arena->exhausted;) {
                path = path_parent(planner->arena, path);
                if (view_grants(&planner->view, path_join(planner->arena, path, ".git"), RANK_WRITE) ||
                    (!same(path, planner->plan->workspace) && view_grants(&planner->view, path, RANK_WRITE)))
                        return true;
        }
        return false;
}

/* Every checkout above a grant counts: a worker could have put an empty one nearer to it. */
static int guard_around_grants(struct planner *planner, cloche_error *error)
{
        struct arena *arena = planner->arena;
        string_list folders = { 0 };
        const char *previous = NULL;

        list_each (grant, &planner->view.placements) {
                if (grant->rule.kind != RULE_SHOW || grant->rank < RANK_INPUT || grant->rank == RANK_HELPER)
                        continue;
                /* There may be thousands, and successive ones share most of their parents. */
                for (const char *path = grant->rule.source; !same(path, "/") && !arena->exhausted;) {
                        path = path_parent(arena, path);
                        if (previous && path_below(previous, path))
                                break;
                        list_add(arena, &folders, path);
                }
                previous = path_parent(arena, grant->rule.source);
        }
        list_sort_unique(&folders);
        list_each (folder, &folders)
                TRY(guard_enclosing(planner, *folder, error));
        return 0;
}

int finish_git(struct planner *planner, cloche_error *error)
{
        /* Parents first, so that a submodule is guarded as a part of its superproject. */
        list_sort_unique(&planner->git.nested);
        list_each (checkout, &planner->git.nested)
                if (!list_has(&planner->git.checkouts, *checkout) && is_checkout(planner->arena, *checkout))
                        TRY(guard_directory(planner, *checkout, planner->plan->profile->writable_workspace,
                                            may_write_nested(planner, *checkout), error));
        TRY(guard_around_grants(planner, error));
        keep_unseen_worktrees(planner);
        list_each (path, &planner->git.obeyed)
                TRY(check_way_to_obeyed(&planner->view, *path, error));
        return 0;
}
