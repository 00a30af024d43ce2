/* Keeps a worker from running code through the caller's git. */
#include "plan/steps.h"

#include "base/path.h"

int protect_git(struct plan *plan, const char *directory, cloche_error *error)
{
        const char *git = path_canonical(&plan->arena, path_join(&plan->arena, directory, ".git"));

        (void)error;
        if (git && !names_path(plan, &plan->spec->writes, git))
                view_cover(&plan->view, git, plan->profile->shows_git ? COVER_READ_ONLY : COVER_MASK, NULL);
        return 0;
}

bool git_tracks(struct plan *plan, const char *path)
{
        (void)plan, (void)path;
        return false;
}
