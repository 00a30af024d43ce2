#include "plan/view/twins.h"

#include "plan/view/guards.h"

void cover_twin(struct planner *planner, const struct cover *cover, const char *twin)
{
        struct view *view = &planner->view;

        if (!hides(cover)) {
                if (worker_may_replace(view, twin) && !view_names(view, twin))
                        view_cover(view, arena_string(planner->arena, twin), COVER_READ_ONLY, NULL);
                return;
        }

        const bool is_lifted =
                S_ISDIR(cover->mark.type) ? view_names(view, twin) : view_grants(view, twin, RANK_READ);

        if (!is_lifted && !same(twin, cover->path) && bind_holding(view, twin))
                hide_by_default(planner, arena_string(planner->arena, twin),
                                cover->kind == COVER_CONTENT ? cover->content : NULL);
}
