/* A mask cannot hide what git has stored, so one over tracked content hides the repository too. */
#include "base/path.h"
#include "base/untrusted.h"
#include "plan/git/index.h"
#include "plan/git/repository.h"
#include "plan/view/placement.h"

/* A submodule's repository lies in its superproject's .git, without which that is of no use either. */
static const char *outermost_repository(struct arena *arena, const char *repository)
{
        const char *holder = strstr(repository, "/.git/");

        return holder ? arena_copy(arena, (struct bytes){ repository,
                                                          (size_t)(holder - repository) + strlen("/.git") })
                      : repository;
}

static bool is_granted_for_writing(const struct view *view, const char *entry, const char *repository)
{
        list_each (grant, &view->placements)
                if (grant->mount.kind == MOUNT_BIND && grant->mount.writable &&
                    (same(grant->mount.source, entry) || path_below(grant->mount.source, repository)))
                        return true;
        return false;
}

static int hide_repository(struct plan *plan, struct git_index *index, const char *masked,
                           cloche_error *error)
{
        struct view *view = &plan->view;
        const char *entry = path_join(view->arena, index->checkout, ".git");
        const char *repository = outermost_repository(view->arena, index->repository);

        index->is_settled = true;
        /* Whoever wrote the .git could have named any directory. */
        if (!git_is_repository(view->arena, index->repository))
                return 0;
        if (is_granted_for_writing(view, entry, repository))
                return fail(error,
                            "cannot mask %s while %s is writable: git %s, so the worker could read it in the "
                            "history and a commit would delete it; leave out the mask or the grant",
                            masked, entry, index->unreadable ? "may track it" : "tracks it");
        if (view_grants(view, entry, RANK_READ) || view_grants(view, repository, RANK_READ) ||
            view_grants(view, index->repository, RANK_READ))
                return 0;
        view_cover(view, repository, COVER_MASK, NULL);
        if (!same(repository, index->repository))
                view_cover(view, index->repository, COVER_MASK, NULL);
        if (plan->workspace && path_below(index->checkout, plan->workspace))
                plan->git.hidden_for = masked;
        return 0;
}

/* Every checkout above counts: a worker could have put an empty one nearer to the path. */
static int hide_history(struct plan *plan, const char *masked, cloche_error *error)
{
        for (struct git_index *index = git_index_above(plan, masked); index;
             index = git_index_above(plan, index->checkout))
                if (index->repository && !index->is_settled && !path_below(masked, index->repository) &&
                    (index->unreadable || git_index_lists(&plan->arena, index, masked)))
                        TRY(hide_repository(plan, index, masked, error));
        return 0;
}

/* The canonical form of a path whose last parts need not exist. */
static const char *locate_absent(struct view *view, const char *path)
{
        const char *canonical = view_locate(view, path);

        if (canonical || same(path, "/") || view->arena->exhausted)
                return canonical ?: path;
        return path_join(view->arena, locate_absent(view, path_parent(view->arena, path)), path_name(path));
}

int guard_masked_history(struct plan *plan, cloche_error *error)
{
        struct view *view = &plan->view;

        if (!plan->profile->shows_git)
                return 0;
        for (size_t i = plan->git.first_mask, count = view->covers.count; i < count; i++)
                if (view->covers.items[i].kind == COVER_MASK)
                        TRY(hide_history(plan, view->covers.items[i].path, error));
        /* What was deleted, or left out of a sparse checkout, has no cover and is in the history all the
         * same. */
        list_each (mask, &plan->spec->masks)
                if (!mask->glob && !look_at(view->arena, mask->path, &(struct stat){ 0 }))
                        TRY(hide_history(plan, locate_absent(view, mask->path), error));
        /* What a task keeps from its implementation. */
        list_each (path, &plan->spec->hidden)
                if (plan->spec->is_role)
                        TRY(hide_history(plan, locate_absent(view, *path), error));
        return 0;
}
