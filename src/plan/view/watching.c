#include "plan/view/watching.h"

#include "base/path.h"

void watchlist_add(struct view *view, struct watched_file file)
{
        file.path = arena_string(view->arena, file.path);
        file.canonical = file.canonical ? arena_string(view->arena, file.canonical) : NULL;
        list_add(view->arena, &view->watchlist.files, file);
}

void watchlist_add_own_file(struct view *view, const char *path, mode_t type)
{
        const string_list names = names_in_view(view, path);

        list_each (name, &names)
                if (bind_holding(view, *name) && !view_grants(view, *name, RANK_WRITE))
                        list_add(view->arena, &view->watchlist.own_files,
                                 { arena_string(view->arena, *name), type });
}

void watchlist_add_glob(struct view *view, const char *folder, const char *pattern)
{
        if (view_shows_part_of(view, folder = view_locate_absent(view, folder)))
                list_add(view->arena, &view->watchlist.globs,
                         { arena_string(view->arena, folder), arena_string(view->arena, pattern) });
}

static struct mask locate_mask(struct view *view, const struct mask *given)
{
        struct arena *arena = view->arena;

        if (!given->glob)
                return (struct mask){ .path = arena_string(arena, view_locate_absent(view, given->path)) };

        const char *folder = arena_string(arena, view_locate_absent(view, given->folder));
        return (struct mask){ .path = path_join(arena, folder, given->glob),
                              .folder = folder,
                              .glob = arena_string(arena, given->glob) };
}

void watchlist_add_mask(struct view *view, const struct mask *mask)
{
        const struct mask located = locate_mask(view, mask);

        list_add(view->arena, &view->watchlist.masks, located);
}

struct watchlist watchlist_finish(struct planner *planner)
{
        struct view *view = &planner->view;
        struct watchlist list = view->watchlist;

        list_each (grant, &view->placements) {
                if (grant->by_link || grant->rule.kind != RULE_SHOW)
                        continue;
                if (grant->rank == RANK_VOLUME)
                        list_add(view->arena, &list.volumes, grant->rule.source);
                if (grant->rank == RANK_READ)
                        list_add(view->arena, &list.lifted, grant->rule.source);
                else if (grant->rank >= RANK_WRITE && grant->rule.writable)
                        list_add(view->arena, &list.written, grant->rule.source);
        }
        list.checkouts = planner->git.checkouts;
        list.writable_repositories = planner->git.writable;
        list.has_filled_in_file = planner->git.has_filled_in_file;
        return list;
}
