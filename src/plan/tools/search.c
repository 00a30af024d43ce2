#include "plan/tools/search.h"

#include "base/matches.h"
#include "base/words.h"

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

int show_for_tool(struct search *search, struct grant grant, cloche_error *error)
{
        grant.rank = RANK_TOOL;
        return search->planner->plan->profile->sandboxed ? view_show(&search->planner->view, &grant, error)
                                                         : 0;
}

int show_parts(struct search *search, const char *root, const char *parts, cloche_error *error)
{
        string_list paths = find_below(search->arena, root, parts);
        const char *within = path_canonical(search->arena, root);

        list_each (path, &paths)
                if (within)
                        TRY(show_for_tool(search,
                                          (struct grant){ .path = *path, .within = within, .optional = true },
                                          error));
        return 0;
}

bool is_shared_prefix(struct arena *arena, const char *root)
{
        const char *home = path_canonical(arena, getenv("HOME") ?: "/");

        return (home && path_below(home, root)) || same(path_name(root), ".local") || same(root, "/root") ||
               same(root, "/tmp") || same(path_parent(arena, root), "/home");
}
