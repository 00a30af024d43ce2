#include "plan/view/twins.h"

void cover_twin(struct planner *planner, const struct cover *cover, const char *twin)
{
        struct view *view = &planner->view;
        const bool is_lifted =
                S_ISDIR(cover->mark.type) ? view_names(view, twin) : view_grants(view, twin, RANK_READ);

        if (!is_lifted && !same(twin, cover->path) && bind_holding(view, twin))
                hide_by_default(planner, arena_string(planner->arena, twin),
                                cover->kind == COVER_CONTENT ? cover->content : NULL);
}
