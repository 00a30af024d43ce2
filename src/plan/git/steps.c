/* Decides which checkouts are guarded: those that are granted, and those nested in the workspace. */
#include "plan/git/guard.h"

#include "base/path.h"
#include "base/untrusted.h"
#include "plan/git/repository.h"
#include "plan/view/placement.h"

int protect_git(struct plan *plan, cloche_error *error)
{
        bool has_grants = false;

        list_each (grant, &plan->view.placements)
                has_grants |= grant->mount.kind == MOUNT_BIND && grant->rank >= RANK_INPUT;
        guard_callers_config(plan, has_grants);
        for (size_t i = 0, count = plan->view.placements.count; i < count; i++) {
                struct placement grant = plan->view.placements.items[i];

                if (grant.mount.kind == MOUNT_BIND && grant.mount.directory && grant.rank >= RANK_INPUT)
                        TRY(guard_directory(plan, grant.mount.source, grant.mount.writable, false, error));
        }
        plan->git.first_mask = plan->view.covers.count;
        return 0;
}

/* Some tools leave an empty .git, only to stop git from looking further up. */
static bool is_checkout(struct arena *arena, const char *directory)
{
        const char *entry = path_join(arena, directory, ".git");

        return git_pointer(arena, entry, "gitdir: ") || git_is_repository(arena, entry) || errno == EACCES;
}

/* A build clones into its own folder and deletes it again, so a --write for that folder is enough. So is one
 * for the .git of a checkout above. */
static bool may_write_nested(struct plan *plan, const char *checkout)
{
        for (const char *path = checkout;
             !same(path, plan->workspace) && !same(path, "/") && !plan->arena.exhausted;) {
                path = path_parent(&plan->arena, path);
                if (view_grants(&plan->view, path_join(&plan->arena, path, ".git"), RANK_WRITE) ||
                    (!same(path, plan->workspace) && view_grants(&plan->view, path, RANK_WRITE)))
                        return true;
        }
        return false;
}

int finish_git(struct plan *plan, cloche_error *error)
{
        /* Parents first, so that a submodule is guarded as a part of its superproject. */
        list_sort_unique(&plan->git.nested);
        list_each (checkout, &plan->git.nested)
                if (!list_has(&plan->git.checkouts, *checkout) && is_checkout(&plan->arena, *checkout))
                        TRY(guard_directory(plan, *checkout, plan->profile->writable_workspace,
                                            may_write_nested(plan, *checkout), error));
        keep_unseen_worktrees(plan);
        return 0;
}
