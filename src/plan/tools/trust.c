#include "plan/tools/trust.h"

#include <fnmatch.h>
#include <limits.h>

#include "base/path.h"
#include "base/span.h"
#include "base/untrusted.h"
#include "base/words.h"
#include "plan/program.h"
#include "plan/view/guards.h"

/* Where managers keep what they have installed. */
static const char *const managed_folders[] = {
        "/@(nix|gnu)/store/*",
        "*/Cellar/*",
        "*/@(.asdf|mise)/installs/*",
        "*/.sdkman/candidates/*",
        "*/.@(py|rb|nod|go|pl)env/versions/*",
        "*/.rustup/toolchains/*",
        "*/opt/spack/*",
        "*/@(pipx/venvs|uv/tools|?(.)virtualenvs)/*",
};

struct step take_step(struct search *search, const char *path)
{
        struct arena *arena = search->arena;
        const char *folder = view_locate(&search->planner->view, path_parent(arena, path));
        char text[PATH_MAX];

        if (!folder)
                return (struct step){ 0 };

        struct step step = { .path = path_join(arena, folder, path_name(path)),
                             .planted = planted_link(search->planner) };
        const ssize_t size = readlink(step.path, text, sizeof text - 1);
        if (looked_up(arena, size >= 0)) {
                text[size] = '\0';
                step.next = *text == '/' ? arena_string(arena, text) : path_join(arena, folder, text);
        }
        return step;
}

/* Whether `start` leads to `path`, by no link that a worker could have made. */
static bool leads_to(struct search *search, const char *start, const char *path)
{
        if (*start != '/' || !look_up(search->arena, start, &(struct stat){ 0 }))
                return false;
        for (int steps = 0; start && steps < MOST_STEPS; steps++) {
                const struct step step = take_step(search, start);

                if (!step.path || step.planted)
                        return false;
                if (same(step.path, path))
                        return true;
                start = may_be_planted(search->planner, step.path) ? NULL : step.next;
        }
        return false;
}

static bool is_named(struct search *search, const char *path)
{
        const char *tool;

        list_each (name, &search->planner->spec->tools)
                if (find_program(search->arena, *name, NULL, &tool, NULL) == 0 &&
                    leads_to(search, tool, path))
                        return true;
        list_each (read, &search->planner->spec->reads)
                if (leads_to(search, *read, path))
                        return true;
        return false;
}

static bool lies_in(struct arena *arena, const char *path, const char *folder)
{
        return path_below(path, folder) ||
               ((folder = path_canonical(arena, folder)) && path_below(path, folder));
}

/* The grants come later than the tools, so this goes by the spec. */
static bool is_granted(struct search *search, const char *path)
{
        const cloche_spec *spec = search->planner->spec;

        if (may_be_planted(search->planner, path))
                return true;
        for (const char *const *folder = search->planner->plan->profile->system_paths; *folder; folder++)
                if (lies_in(search->arena, path, *folder))
                        return true;
        list_each (folder, &spec->reads)
                if (lies_in(search->arena, path, *folder))
                        return true;
        list_each (folder, &spec->inputs)
                if (lies_in(search->arena, path, *folder))
                        return true;
        list_each (volume, &spec->volumes)
                if (lies_in(search->arena, path, volume->source))
                        return true;
        return false;
}

static bool is_found_through(struct search *search, const char *variable, const char *path)
{
        const string_list folders = split_words(search->arena, getenv(variable) ?: "", ":");

        list_each (folder, &folders)
                if (leads_to(search, path_join(search->arena, *folder, path_name(path)), path) ||
                    leads_to(search, path_join(search->arena, *folder, search->name), path))
                        return true;
        return false;
}

/* A script that no installer has put there is the caller's own work, and may well hold a token. */
static bool is_loose_script(struct search *search, const char *path)
{
        const char *file = path_canonical(search->arena, path) ?: path;
        char start[sizeof "#!"];

        read_start(search->arena, file, start, sizeof start);
        return same(start, "#!") && !strstr(file, "/node_modules/") &&
               !find_own_prefix(search->arena, file, &(string_list){ 0 }) &&
               !is_in_installation(search->arena, path) && !is_in_installation(search->arena, file);
}

/* Whether this is the prefix of conda, Homebrew or a language, wherever it was installed. */
static bool holds_runtime(struct arena *arena, const char *root)
{
        const string_list pythons = find_below(arena, root, "lib/python3* lib64/python3* lib/pypy3*");

        /* A virtual environment has that folder too, but not the standard library. */
        list_each (python, &pythons)
                if (find_below(arena, *python, "os.py").count)
                        return true;
        return find_below(arena, root, "conda-meta Cellar include/node lib/jrt-fs.jar pkg/tool/linux_*")
                .count;
}

/* A runtime's libraries may lie deep in its folders, as the JVM's and those of Python's packages do. */
static bool belongs_to_runtime(struct arena *arena, const char *path)
{
        for (const char *folder = path_parent(arena, path); !same(folder, "/") && !arena->exhausted;) {
                const char *root = path_parent(arena, folder);

                if (fnmatch("@(*bin|lib*)", path_name(folder), FNM_EXTMATCH) == 0 &&
                    holds_runtime(arena, root) && !is_shared_prefix(arena, root))
                        return true;
                folder = root;
        }
        return false;
}

static bool is_managed(struct arena *arena, const char *path)
{
        for (size_t i = 0; i < COUNT(managed_folders); i++)
                if (fnmatch(managed_folders[i], path, FNM_EXTMATCH) == 0)
                        return true;
        return belongs_to_runtime(arena, path);
}

/* Node.js looks for packages in every folder above, and a repository's packages share the one at its top. */
static bool is_hoisted_package(struct search *search, const char *path)
{
        const char *modules = strstr(path, "/node_modules/");

        return modules && path_below(search->planter, arena_copy(search->arena, between(path, modules)));
}

/* Bazel builds in a folder of its own, and notes there which workspace that is for. */
static bool is_built_by_bazel(struct search *search, const char *path)
{
        char workspace[PATH_MAX];

        while (!same(path = path_parent(search->arena, path), "/") && !search->arena->exhausted) {
                const char *note = path_join(search->arena, path, "DO_NOT_BUILD_HERE");

                if (read_start(search->arena, note, workspace, sizeof workspace))
                        return path_below(search->planter, workspace) &&
                               !is_shared_prefix(search->arena, path);
        }
        return false;
}

static bool is_installed(struct search *search, const char *path)
{
        return is_managed(search->arena, path) || is_hoisted_package(search, path) ||
               (is_found_through(search, "PATH", path) && !is_loose_script(search, path)) ||
               is_found_through(search, "LD_LIBRARY_PATH", path) || is_built_by_bazel(search, path);
}

/* Installations lie in the home's dot folders, which are masked if a grant holds the home. */
static bool lies_in_granted_home(struct search *search, const char *path)
{
        const char *home = strstr(path, "/.") ? find_home(search->planner) : NULL;

        return home && after(path_below(path, home) ?: "", "/.") && is_granted(search, home);
}

/* Whether the search's `planter` may lead to `path`. What is merely granted is noted, so that it makes no
 * exception to a mask. */
static bool admit(struct search *search, const char *path)
{
        if (!is_granted(search, path))
                return is_named(search, path) || is_installed(search, path);
        if (!is_named(search, path) && !(lies_in_granted_home(search, path) && is_installed(search, path)))
                note_planted_way(search->planner, search->planter, path);
        return true;
}

static int refuse(const struct search *search, const char *path, const char *option, cloche_error *error)
{
        return fail(error,
                    "%s, which a worker could have written, leads to %s; if you mean that, name it with %s",
                    search->planter, path, option);
}

/* A program finds its installation by the name that it is started with, or by its file. So it needs none
 * around a link between the two, such as that of the environment from which its own was made. */
static bool may_be_passed(struct search *search, const struct step *step, bool is_first)
{
        return step->next &&
               ((!is_first && !step->planted) || !is_in_installation(search->arena, step->path));
}

int judge_step(struct search *search, struct step *step, bool is_first, cloche_error *error)
{
        if (!search->planner->plan->profile->sandboxed)
                return 0;
        search->planter = search->planter ?: step->planted;
        if (search->planter && !admit(search, step->path)) {
                step->is_passed = may_be_passed(search, step, is_first);
                return step->is_passed ? 0 : refuse(search, step->path, "--tool", error);
        }
        search->planter = may_be_planted(search->planner, step->path) ? step->path : NULL;
        return 0;
}

int show_library(struct search *search, const char *path, cloche_error *error)
{
        struct planner *planner = search->planner;
        const char *file = planner->plan->profile->sandboxed ? view_locate(&planner->view, path) : NULL;

        if (!file)
                return 0;
        search->planter = search->planter ?: planted_link(planner);
        if (search->planter && !admit(search, file))
                return refuse(search, file, "--read", error);
        /* The libraries that follow may be those that this one asks for. */
        if (!search->planter && may_be_planted(planner, file))
                search->planter = file;
        return show_for_tool(search, (struct grant){ .path = path, .within = file, .optional = true }, error);
}

int add_base(struct search *search, const char *path, cloche_error *error)
{
        if (!search->planter) {
                list_add(search->arena, &search->needed, path);
                return 0;
        }

        const char *file = path_canonical(search->arena, path);
        if (!file || !admit(search, file))
                return 0;
        /* Only the file was judged, so the links to it are shown without the installations around them. */
        list_add(search->arena, &search->needed, file);
        return show_for_tool(search, (struct grant){ .path = path, .within = file, .optional = true }, error);
}
