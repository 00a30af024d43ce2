/* `git worktree prune` and `git gc` delete the HEAD and index of a linked worktree whose .git they cannot
 * find, and then the objects that only it needed. So for a worktree that the sandbox does not show, the file
 * that says where it is names a stand-in. Hiding its directory would not do, because gc must still see what
 * it needs. */
#include "plan/git/guard.h"

#include "base/path.h"
#include "base/untrusted.h"
#include "plan/view/layout.h"

static bool will_be_shown(const struct view *view, const char *path)
{
        struct spot spot;

        if (layout_follow(&(struct layout){ .arena = view->arena, .view = view }, path, &spot) < 0 ||
            !spot.on_host || !look_at(view->arena, spot.on_host, &(struct stat){ 0 }))
                return false;
        list_each (cover, &view->covers)
                if (cover->kind == COVER_MASK && path_below(spot.on_host, cover->path))
                        return false;
        return true;
}

void keep_unseen_worktrees(struct planner *planner)
{
        struct arena *arena = planner->arena;

        list_each (directory, &planner->git.worktrees) {
                const char *pointer = path_join(arena, *directory, "gitdir");
                const char *entry = git_pointer(arena, pointer, "");
                struct stat status;

                /* A worktree that is gone on the host too may be pruned. */
                bool may_exist = entry && (look_at(arena, entry, &status) || errno == EACCES);
                if (!may_exist || !look_at(arena, pointer, &status) || !S_ISREG(status.st_mode) ||
                    will_be_shown(&planner->view, entry))
                        continue;
                /* Each worktree has its own stand-in, since git also prunes one that has another's path. */
                const char *stand_in =
                        arena_format(arena, UNSEEN_WORKTREES "/%s/.git", path_name(*directory));

                view_place(&planner->view,
                           (struct rule){ .kind = RULE_LINK, .source = "/dev/null", .target = stand_in },
                           RANK_LINK);
                view_cover(&planner->view, pointer, COVER_CONTENT, arena_format(arena, "%s\n", stand_in));
        }
}
