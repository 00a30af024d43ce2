#include "plan/view/watching.h"

#include "base/path.h"

void watchlist_add(struct view *view, struct watched_file file)
{
        file.path = arena_string(view->arena, file.path);
        file.canonical = file.canonical ? arena_string(view->arena, file.canonical) : NULL;
        list_add(view->arena, &view->watchlist.files, file);
}

static bool shows_part_of(const struct view *view, const char *folder)
{
        list_each (grant, &view->placements)
                if (grant->rule.kind == RULE_SHOW &&
                    (path_below(folder, grant->rule.source) || path_below(grant->rule.source, folder)))
                        return true;
        return false;
}

void watchlist_add_glob(struct view *view, const char *folder, const char *pattern)
{
        if (shows_part_of(view, folder = view_locate_absent(view, folder)))
                list_add(view->arena, &view->watchlist.globs,
                         { arena_string(view->arena, folder), arena_string(view->arena, pattern) });
}

struct watchlist watchlist_finish(struct view *view)
{
        struct watchlist list = view->watchlist;

        list_each (grant, &view->placements)
                if (grant->rank == RANK_READ && !grant->by_link && grant->rule.kind == RULE_SHOW)
                        list_add(view->arena, &list.lifted, grant->rule.source);
        return list;
}
