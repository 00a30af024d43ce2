#include "plan/hints.h"

#include "base/path.h"
#include "base/words.h"
#include "plan/program.h"

enum {
        COMMAND_SIZE = 1024,
        GIT_FATAL_STATUS = 128,
        HIDDEN_PATHS_NAMED = 5,
        HIDDEN_PATH_SIZE = 100,
};

#define WORD_BREAKS " \t\n;&|()<>'\"`"

/* Empty unless Cloche made the worker's PATH. */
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

        /* What a home directory has on the PATH is no project's environment. */
        if (path_below(getenv("HOME") ?: "", plan->workspace))
                return NULL;
        list_each (entry, &callers)
                if ((path_below(*entry, plan->workspace) || path_below(*entry, plan->spelled.workspace)) &&
                    workers.count && !list_has(&workers, *entry) && access(*entry, X_OK) == 0)
                        return *entry;
        return NULL;
}

/* The start of the arguments, one a line. NULL on an image, about which the host's programs say nothing. */
static const char *command_text(const struct plan *plan, struct arena *arena)
{
        char command[COMMAND_SIZE] = "", *end = command;

        list_each (argument, &plan->arguments) {
                size_t room = (size_t)(command + sizeof command - 1 - end);

                if (room)
                        end = stpcpy(mempcpy(end, *argument, strnlen(*argument, room - 1)), "\n");
        }
        /* A lasting sandbox may have begun in another directory and with another PATH than this process has.
         */
        return plan->is_of_command ? "" : plan->image.digest ? NULL : arena_string(arena, command);
}

const char *hint_at_start(const struct plan *plan, struct arena *arena)
{
        const char *entry = plan->workspace && !plan->image.digest ? lost_workspace_entry(plan, arena) : NULL;
        if (!entry)
                return NULL;
        return printable(arena,
                         arena_format(arena,
                                      "your PATH has %s and the worker's does not; name a program from there "
                                      "with --tool",
                                      entry));
}

static bool worker_sees(const struct plan *plan, struct arena *arena, const char *path)
{
        const char *canonical = path_canonical(arena, path);

        return canonical && (!plan->profile->sandboxed || access_shows(&plan->access, canonical));
}

/* `path` is where the caller finds it. */
static bool worker_finds(const struct plan *plan, struct arena *arena, const char *word, const char *path)
{
        if (strchr(word, '/'))
                return worker_sees(plan, arena, path);

        string_list directories = default_search_path(plan, arena);
        list_each (directory, &directories)
                if (worker_sees(plan, arena, path_join(arena, *directory, word)))
                        return true;
        return !directories.count;
}

static const char *missing_tool(const struct plan *plan, struct arena *arena, const string_list *words)
{
        const char *path;

        list_each (word, words)
                if (find_program(arena, *word, plan->workspace, &path, NULL) == 0 &&
                    !worker_finds(plan, arena, *word, path))
                        return arena_format(arena,
                                            "the worker ended with 127 and cannot find %s; add --tool %s",
                                            path, *word);
        return "the worker ended with 127, which often means that a program or a library was not found; add "
               "--tool NAME for a program from your PATH, or --read PATH for other files";
}

/* A word of a shell's command counts only if it is spelled like a file: `test` is a folder in many projects.
 */
static const char *missing_workspace(struct arena *arena, const char *command, const string_list *words)
{
        string_list names = split_words(arena, command, "\n");

        list_each (word, words)
                if (strpbrk(*word, "./") && (*word)[strspn(*word, "./")])
                        list_add(arena, &names, *word);
        list_each (name, &names)
                if (**name != '/' && access(*name, F_OK) == 0)
                        return arena_format(
                                arena, "the worker started in an empty directory, not where %s is; add -C .",
                                *name);
        return NULL;
}

static const char *missing_for_git(const struct plan *plan, struct arena *arena, const string_list *words)
{
        const char *top = plan->workspace;

        if (plan->git_hidden_for)
                return arena_format(arena,
                                    "git tracks the masked %s, so .git is hidden too; --read .git shows it, "
                                    "with that path's history",
                                    path_name(plan->git_hidden_for));
        for (; access(path_join(arena, top, ".git"), F_OK) < 0; top = path_parent(arena, top))
                if (same(top, "/") || arena->exhausted)
                        return NULL;
        if (top != plan->workspace && !worker_sees(plan, arena, top))
                return arena_format(arena, "the repository is outside the workspace; use -C %s -w %s", top,
                                    plan->workspace);
        if (!list_has(words, "commit"))
                return NULL;
        return "a commit needs --write .git and an author; -v ~/.gitconfig:{worker}/home/.gitconfig:ro shows "
               "yours";
}

static const char *missing_for_command(const struct plan *plan, struct arena *arena, const char *command,
                                       int exit_code)
{
        string_list words = split_words(arena, command, WORD_BREAKS);
        bool ran_git = same(path_name(plan->program), "git") || list_has(&words, "git");
        const char *hint = NULL;

        if (same(plan->working_directory, WORKER_PLACEHOLDER))
                hint = missing_workspace(arena, command, &words);
        if (!hint && exit_code == CLOCHE_STATUS_NOT_FOUND)
                hint = missing_tool(plan, arena, &words);
        if (exit_code == GIT_FATAL_STATUS && ran_git && plan->workspace && plan->profile->shows_git)
                hint = missing_for_git(plan, arena, &words);
        return hint;
}

/* Only the end of a long one, so that the remedy still fits the line. */
static const char *short_path(const struct plan *plan, struct arena *arena, const char *path)
{
        const char *below = plan->workspace ? path_below(path, plan->workspace) : NULL;
        size_t size = strlen(path = below && *below ? below + 1 : path);

        return size > HIDDEN_PATH_SIZE ? arena_format(arena, "...%s", path + size - HIDDEN_PATH_SIZE) : path;
}

/* Those that the command mentions come first. */
static const char *hidden_paths(const struct plan *plan, struct arena *arena, const char *command)
{
        const string_list *paths = &plan->hidden_by_default;
        const char *names = NULL;
        size_t named = 0;

        for (int mentioned = 1; mentioned >= 0; mentioned--)
                list_each (path, paths) {
                        const char *name = named < HIDDEN_PATHS_NAMED ? short_path(plan, arena, *path) : NULL;

                        if (name && (strstr(command, name) != NULL) == mentioned)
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

const char *hint_at_end(const struct plan *plan, struct arena *arena, int exit_code)
{
        if (exit_code <= 0)
                return NULL;

        const char *command = command_text(plan, arena);
        const char *hint = command ? missing_for_command(plan, arena, command, exit_code) : NULL;
        if (plan->home_is_read_only)
                hint = both(arena, hint,
                            "the workspace holds your home, so it is read-only unless --write names it");
        return printable(arena, both(arena, hint, hidden_paths(plan, arena, command ?: "")));
}
