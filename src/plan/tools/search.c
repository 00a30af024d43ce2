#include "plan/tools/search.h"

#include "base/matches.h"
#include "base/words.h"
#include "plan/view/guards.h"

void set_tool_variable(struct search *search, const char *name, const char *value)
{
        if (value && *value)
                list_add(search->arena, &search->planner->tool_variables,
                         (struct variable){ .name = name, .value = arena_string(search->arena, value) });
}

string_list find_below(struct arena *arena, const char *root, const char *patterns)
{
        string_list words = split_words(arena, patterns, " "), paths = { 0 };

        list_each (word, &words) {
                string_list matches = path_matches(arena, path_join(arena, root, *word));

                list_each (match, &matches)
                        list_add(arena, &paths, *match);
        }
        return paths;
}

/* No link that a worker could have made lifts the mask of one of the home's dot entries. */
static bool is_planted_way_to(const struct planner *planner, const char *path)
{
        list_each (way, &planner->linked_paths)
                if (same(way->target, path))
                        return true;
        return false;
}

int show_for_tool(struct search *search, struct grant grant, cloche_error *error)
{
        grant.rank = RANK_TOOL;
        grant.by_link = grant.within && is_planted_way_to(search->planner, grant.within);
        return search->planner->plan->profile->sandboxed ? view_show(&search->planner->view, &grant, error)
                                                         : 0;
}

const char *locate_root(struct search *search, const char *root)
{
        const char *canonical = path_canonical(search->arena, root);

        /* Such a root was canonical when it was judged, so a running worker has made it a link since. */
        if (canonical && search->planter && path_below(search->planter, root) && !same(canonical, root))
                return NULL;
        return canonical;
}

int show_part(struct search *search, struct grant grant, cloche_error *error)
{
        struct planner *planner = search->planner;
        const size_t before = planner->view.placements.count;

        grant.optional = true;
        TRY(show_for_tool(search, grant, error));

        const char *link = planner->view.placements.count > before ? planted_link(planner) : NULL;
        if (link)
                note_planted_way(
                        planner, link,
                        planner->view.placements.items[planner->view.placements.count - 1].rule.source);
        return 0;
}

int show_parts(struct search *search, const char *root, const char *parts, cloche_error *error)
{
        string_list paths = find_below(search->arena, root, parts);
        const char *within = locate_root(search, root);

        list_each (path, &paths)
                if (within)
                        TRY(show_part(search, (struct grant){ .path = *path, .within = within }, error));
        return 0;
}

bool is_shared_prefix(struct arena *arena, const char *root)
{
        const char *home = path_canonical(arena, getenv("HOME") ?: "/");

        return (home && path_below(home, root)) || same(path_name(root), ".local") || same(root, "/root") ||
               same(root, "/tmp") || same(path_parent(arena, root), "/home");
}
