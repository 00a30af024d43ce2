#include "plan/rejudge.h"

#include "plan/view/guards.h"

bool plan_hides(const struct plan *plan, const char *canonical)
{
        const cover_list *covers = &plan->access.covers;

        for (size_t i = first_cover_from(covers, canonical);
             i < covers->count && same(covers->items[i].path, canonical); i++)
                if (covers->items[i].kind != COVER_READ_ONLY)
                        return true;
        return false;
}

static void judge(struct planner *planner, const struct watched_file *file, const char *canonical)
{
        if (file->kind == WATCHED_BY_NAME)
                judge_by_name(planner, file->path);
        else if (file->kind == WATCHED_MATCH)
                view_cover(&planner->view, canonical, COVER_MASK, NULL);
        else
                git_judge_again(planner, file);
}

struct judgement judge_again(const struct plan *plan, struct arena *arena, const struct watched_file *file,
                             const char *canonical)
{
        struct plan notes = { .workspace = plan->workspace, .user = plan->user };
        struct planner planner = { .plan = &notes, .arena = arena, .view.arena = arena };
        struct judgement judgement = { 0 };

        planner.view.watchlist.seen = plan->watchlist.seen;
        list_each (path, &plan->watchlist.lifted)
                view_place(&planner.view, (struct rule){ RULE_SHOW, .source = *path, .target = *path },
                           RANK_READ);
        judge(&planner, file, canonical);
        git_close_indexes(&planner.git);
        list_each (cover, &planner.view.covers)
                if (cover->kind != COVER_READ_ONLY && same(cover->path, canonical))
                        judgement.content = cover->content;
        list_each (other, &planner.view.watchlist.files)
                if (!same(other->path, file->path))
                        list_add(arena, &judgement.named, *other);
        return judgement;
}
