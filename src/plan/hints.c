#include "plan/hints.h"

#include <signal.h>

#include "base/path.h"
#include "base/words.h"

enum {
        HIDDEN_PATHS_NAMED = 5,
        HIDDEN_PATH_SIZE = 100,
};

/* The entries of the worker's PATH, or none if the user gave that PATH. */
static string_list default_search_path(const struct plan *plan, struct arena *arena)
{
        list_each (variable, &plan->variables)
                if (same(variable->name, "PATH") && !variable->is_given)
                        return split_words(arena, variable->value, ":");
        return (string_list){ 0 };
}

static const char *printable(struct arena *arena, const char *line)
{
        char text[sizeof(cloche_error)];

        if (!line)
                return NULL;
        text_printable(bytes_of(line), text, sizeof text);
        return arena_string(arena, text);
}

static const char *lost_workspace_entry(const struct plan *plan, struct arena *arena)
{
        string_list callers = split_words(arena, getenv("PATH") ?: "", ":");
        string_list workers = default_search_path(plan, arena);

        /* If the workspace holds the home, its entries on the PATH are no sign of a project's environment. */
        if (path_below(getenv("HOME") ?: "", plan->workspace))
                return NULL;
        list_each (entry, &callers)
                if ((path_below(*entry, plan->workspace) || path_below(*entry, plan->spelled.workspace)) &&
                    workers.count && !list_has(&workers, *entry) && access(*entry, X_OK) == 0)
                        return *entry;
        return NULL;
}

/* A path relative to the workspace. A long one is cut to its end, so that the remedy still fits the line. */
static const char *short_path(const struct plan *plan, struct arena *arena, const char *path)
{
        const char *below = plan->workspace ? path_below(path, plan->workspace) : NULL;
        size_t size = strlen(path = below && *below ? below + 1 : path);

        return size > HIDDEN_PATH_SIZE ? arena_format(arena, "...%s", path + size - HIDDEN_PATH_SIZE) : path;
}

static bool is_mentioned(const struct plan *plan, const char *name)
{
        list_each (argument, &plan->arguments)
                if (strstr(*argument, name))
                        return true;
        return false;
}

/* Names the paths that are hidden by default, starting with those that the command mentions. */
static const char *hidden_paths(const struct plan *plan, struct arena *arena)
{
        const string_list *paths = &plan->hidden_by_default;
        const char *names = NULL;
        size_t named = 0;

        for (int mentioned = 1; mentioned >= 0; mentioned--)
                list_each (path, paths) {
                        const char *name = named < HIDDEN_PATHS_NAMED ? short_path(plan, arena, *path) : NULL;

                        if (name && is_mentioned(plan, name) == mentioned)
                                names = named++ ? arena_format(arena, "%s, %s", names, name) : name;
                }
        if (named < paths->count)
                names = arena_format(arena, "%s and %zu more", names, paths->count - named);
        return names ? arena_format(arena,
                                    "the sandbox masked or filtered %s; --read PATH shows one as it is",
                                    names)
                     : NULL;
}

static const char *both(struct arena *arena, const char *first, const char *second)
{
        return first && second ? arena_format(arena, "%s; %s", first, second) : first ?: second;
}

/* Where the launch differs from the same command outside, though no option asked for that. */
static const char *surprises(const struct plan *plan, struct arena *arena)
{
        /* A lasting sandbox may have begun with another PATH than this process has. */
        bool has_callers_path = plan->workspace && !plan->image.digest && !plan->is_of_command;
        const char *entry = has_callers_path ? lost_workspace_entry(plan, arena) : NULL,
                   *line = hidden_paths(plan, arena);

        if (plan->git_hidden_for)
                line = both(arena, line,
                            arena_format(arena,
                                         "git tracks the masked %s, so .git is hidden too; --read .git shows "
                                         "it, with that path's history",
                                         path_name(plan->git_hidden_for)));
        if (plan->home_is_read_only)
                line = both(arena, line,
                            "the workspace holds your home, so it is read-only unless --write names it");
        if (entry)
                line = both(arena, line,
                            arena_format(arena,
                                         "your PATH has %s and the worker's does not; name a program from "
                                         "there with --tool",
                                         entry));
        return line;
}

const char *hint_at_end(const struct plan *plan, struct arena *arena, const cloche_result *result)
{
        int exit_code = result->exit_code;

        if (plan->profile->sandboxed && result->status == 128 + SIGSYS)
                return "the sandbox ended a program with SIGSYS, as it does any 32-bit one; use a 64-bit "
                       "build, or --profile trusted";
        const char *line = exit_code > 0 ? surprises(plan, arena) : NULL;

        if (exit_code == CLOCHE_STATUS_NOT_FOUND)
                line = both(arena, "the worker ended with 127, so a program or a library may be missing",
                            line);
        if (line && plan->profile->sandboxed)
                line = both(arena, line, "`cloche explain` in place of `run` lists what was denied");
        else if (exit_code == CLOCHE_STATUS_NOT_FOUND)
                line = both(arena, line, "--tool NAME adds one from your PATH");
        return printable(arena, line);
}
