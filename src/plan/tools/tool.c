/* Makes the program and each --tool usable: finds the installation around it, and its interpreter's. */
#include "plan/steps.h"

#include "base/path.h"
#include "base/untrusted.h"
#include "base/words.h"
#include "plan/program.h"
#include "plan/tools/libraries.h"
#include "plan/tools/trust.h"
#include "plan/view/guards.h"

enum {
        MAXIMUM_DEPTH = 8,
        FIRST_LINE_SIZE = 256, /* as much as the kernel reads */
        SHIM_SIZE = 2048,
};

static int examine(struct search *search, const char *path, cloche_error *error);

/* Shows a program that another one needs. A missing one is left for the worker to complain about. */
static int examine_needed(struct search *search, const char *spelling, cloche_error *error)
{
        const char *path;

        if (*spelling != '/' || find_program(search->arena, spelling, NULL, &path, NULL) < 0)
                return 0;
        return examine(search, path, error);
}

/* Fails the launch for a #! line that an editor on Windows has spoilt. The kernel's own error would
 * mislead. */
static void reject_program(struct search *search, cloche_error_kind kind, const char *cause)
{
        struct planner *planner = search->planner;

        if (!search->is_program || search->depth > 1)
                return;
        error_set(&planner->plan->program_error, 0, "cannot run %s: %s", planner->plan->program, cause);
        error_classify(&planner->plan->program_error, kind);
}

/* For a program that a script starts by its path, or by a name that the worker must then find too. */
static int examine_named(struct search *search, const char *name, cloche_error *error)
{
        const char *path;

        if (strchr(name, '/'))
                return examine_needed(search, name, error);
        if (find_program(search->arena, name, NULL, &path, NULL) < 0)
                return 0;
        list_add(search->arena, &search->interpreters, path_parent(search->arena, path));
        return examine(search, path, error);
}

/* A version manager's shim ends in `exec MANAGER ...`, and the manager may be installed elsewhere. */
static int examine_shim(struct search *search, const char *script, cloche_error *error)
{
        char text[SHIM_SIZE];

        if (!ends_with(path_parent(search->arena, script), "/shims"))
                return 0;
        read_start(search->arena, script, text, sizeof text);
        string_list words = split_words(search->arena, strstr(text, "\nexec ") ?: "", " \n\"'");
        return words.count > 1 ? examine_named(search, words.items[1], error) : 0;
}

static int examine_interpreter(struct search *search, const char *script, cloche_error *error)
{
        char line[FIRST_LINE_SIZE];

        read_start(search->arena, script, line, sizeof line);
        if (after(line, "\xef\xbb\xbf#!"))
                reject_program(search, CLOCHE_ERROR_NOT_EXECUTABLE,
                               "a byte order mark stands before its #! line; save it without one");
        if (!after(line, "#!"))
                return 0;
        line[strcspn(line, "\n")] = '\0';
        string_list words = split_words(search->arena, line + strlen("#!"), " \t");
        if (!words.count)
                return 0;
        bool uses_env = same(path_name(words.items[0]), "env");
        if (ends_with(words.items[uses_env && words.count > 1], "\r"))
                reject_program(search, CLOCHE_ERROR_NOT_FOUND,
                               "its #! line ends in a carriage return; save it with LF line endings");
        TRY(examine_needed(search, words.items[0], error));

        for (size_t i = 1; i < words.count && uses_env; i++)
                if (*words.items[i] != '-' && !strchr(words.items[i], '='))
                        return examine_named(search, words.items[i], error);
        return 0;
}

static int examine_installation(struct search *search, const char *program, cloche_error *error)
{
        TRY(examine_root(search, program, error));
        while (search->bases.count)
                TRY(add_base(search, search->bases.items[--search->bases.count], error));
        return 0;
}

/* Each link on the way may lie in an installation of its own: pipx's leads through a virtual environment to
 * its base. */
static int examine_roots(struct search *search, const char *path, cloche_error *error)
{
        struct step step = { .next = path };

        for (int steps = 0; step.next && steps < MOST_STEPS; steps++) {
                const char *spelled = step.next;

                if (!(step = take_step(search, spelled)).path)
                        break;
                /* A running worker could turn its link after the look, so that is not followed again. */
                if (search->planter || step.planted || may_be_planted(search->planner, step.path))
                        spelled = step.path;
                TRY(judge_step(search, &step, steps == 0, error));
                if (step.is_passed)
                        continue;
                TRY(path_absolute(search->arena, NULL, spelled, &spelled, error));
                TRY(examine_installation(search, spelled, error));
        }
        if (step.next || !step.path || !same(step.path, search->program))
                return fail(error, "cannot show %s: it has changed during the start", path);
        return examine_installation(search, step.path, error);
}

static int examine_libraries(struct search *search, const char *canonical, cloche_error *error)
{
        const string_list libraries = own_libraries(search->arena, canonical);
        const char *planter = search->planter;

        list_each (library, &libraries)
                TRY(show_library(search, *library, error));
        search->planter = planter;
        return examine_surroundings(search, canonical, &libraries, error);
}

/* Each lies in an installation that was judged, or has been judged by add_base. */
static int examine_needs_of_roots(struct search *search, cloche_error *error)
{
        const char *planter = take(search->planter);

        while (search->needed.count)
                TRY(examine_needed(search, search->needed.items[--search->needed.count], error));
        search->planter = planter;
        return 0;
}

static int examine(struct search *search, const char *path, cloche_error *error)
{
        const char *canonical = path_canonical(search->arena, path);

        if (!canonical)
                return fail_errno(error, "cannot show %s", path);
        /* An image has its own interpreters, and the host's would lack their libraries there. */
        bool is_left_to_image =
                search->planner->spec->image && search->depth && path_below(canonical, "/usr");
        if (search->depth >= MAXIMUM_DEPTH || is_left_to_image)
                return 0;

        const char *planter = search->planter;
        search->depth++;
        search->program = canonical;
        search->name = path_name(path);
        TRY(examine_roots(search, path, error));
        TRY(show_for_tool(search, (struct grant){ .path = path, .within = canonical }, error));
        TRY(examine_libraries(search, canonical, error));
        TRY(examine_needs_of_roots(search, error));
        TRY(examine_shim(search, canonical, error));
        TRY(examine_interpreter(search, canonical, error));
        search->depth--;
        search->planter = planter;
        return 0;
}

/* In an absolute path, the links before a ".." are resolved already. So those are looked for in `name`. */
static const char *link_before_dots(struct search *search, const char *name, const char *folder)
{
        if (!strstr(name, "../") || !search->planner->plan->profile->sandboxed)
                return NULL;
        if (*name != '/')
                name = path_join(search->arena, folder ?: path_canonical(search->arena, ".") ?: "/", name);
        view_locate(&search->planner->view, path_parent(search->arena, name));
        return planted_link(search->planner);
}

/* `path` is what find_program has made of `name` and `folder`. */
static int add_tool(struct search *search, const char *name, const char *folder, const char *path,
                    cloche_error *error)
{
        search->planter = link_before_dots(search, name, folder);
        list_add(search->arena, &search->planner->search_path, path_parent(search->arena, path));
        return examine(search, path, error);
}

int resolve_tools(struct planner *planner, cloche_error *error)
{
        struct search search = { .planner = planner, .arena = planner->arena, .is_program = true };

        if (planner->plan->program && !planner->plan->program_error.status && !planner->spec->image)
                TRY(add_tool(&search, planner->spec->program, planner->spec->program_folder,
                             planner->plan->program, error));
        search.is_program = false;
        list_each (name, &planner->spec->tools) {
                cloche_error missing;
                const char *path;

                if (find_program(planner->arena, *name, NULL, &path, &missing) < 0)
                        return fail(error, "--tool: %s", missing.message);
                TRY(add_tool(&search, *name, NULL, path, error));
        }
        list_each (directory, &search.interpreters)
                list_add(planner->arena, &planner->search_path, *directory);
        return 0;
}
