#include "plan/planner.h"

#include "plan/view/layout.h"

int check_spec_is_whole(const cloche_spec *spec, cloche_error *error)
{
        TRY(arena_check(&spec->arena, 0, error));
        if (spec->damaged)
                return fail(error, "this spec holds part of a launch file that was refused; start a new one");
        return 0;
}

void hide_by_default(struct planner *planner, const char *path, const char *content)
{
        view_cover(&planner->view, path, content ? COVER_CONTENT : COVER_MASK, content);
        list_add(planner->arena, &planner->plan->hidden_by_default, path);
}

const char *planner_host_path(struct planner *planner, const char *path)
{
        const struct layout layout = { .arena = planner->arena,
                                       .root = planner->plan->image.root,
                                       .view = &planner->view };

        return planner->plan->profile->sandboxed
                       ? layout_host_path(&layout,
                                          plan_realize(planner->arena, path, SANDBOX_PRIVATE_DIRECTORY))
                       : path;
}
