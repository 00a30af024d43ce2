#include "plan/script.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/path.h"

static const char *behind_volumes(const struct plan *plan, struct arena *arena, const char *path)
{
        list_each (volume, &plan->spelled.volumes)
                if (path_below(path, volume->target))
                        return path_join(arena, volume->source, path_below(path, volume->target));
        return path;
}

/* The worker has its own /proc, /sys and descriptors, so the caller's say nothing about them. */
static bool differs_in_sandbox(const char *path)
{
        return path_below(path, "/proc") || path_below(path, "/sys") || after(path, "/dev/std") ||
               path_below(path, "/dev/fd");
}

const char *plan_argument_file(const struct plan *plan, struct arena *arena, const char *path)
{
        const char *folder =
                *plan->working_directory == '/' ? plan->working_directory : plan->spelled.program_folder;
        struct stat status;

        list_each (alias, &plan->spelled.aliases)
                if (path_below(path, alias->path))
                        return NULL;
        if (*path != '/' && folder)
                path = path_join(arena, folder, path);
        path = plan->image.digest ? plan_host_path(plan, arena, path) : behind_volumes(plan, arena, path);
        if (!path || differs_in_sandbox(path))
                return NULL;
        return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, R_OK) == 0 ? path : NULL;
}

static bool matches(const char *pattern, const char *name)
{
        return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

static bool is_interpreter(const char *program)
{
        return matches(
                "@(python|pypy|sh|bash|dash|ksh|zsh|fish|node|nodejs|deno|bun|perl|ruby|php|lua|luajit|"
                "Rscript|R|julia|java|awk|gawk|mawk|tclsh|guile|racket|octave)*([0-9.])?(t)",
                path_name(program));
}

static bool is_named_like_a_script(const char *word)
{
        return matches("*.@(py|pyz|sh|bash|js|mjs|cjs|ts|pl|rb|php|lua|R|jl|jar|awk)", word);
}

/* Whether the word is -c, -ec, -m or the like, or is code itself. The arguments after it are not the
 * script. */
static bool gives_the_code(const char *word)
{
        return matches("-*([a-zA-Z])[cm]", word) || (*word != '-' && strpbrk(word, " \n(;{$"));
}

/* What `python -m MODULE` runs, if that lies where the worker starts. */
static const char *module_file(const struct plan *plan, struct arena *arena, const char *module)
{
        char *path = (char *)arena_string(arena, module);

        for (char *dot = path; (dot = strchr(dot, '.'));)
                *dot = '/';
        return plan_argument_file(plan, arena, path_join(arena, path, "__main__.py"))
                       ?: plan_argument_file(plan, arena, arena_format(arena, "%s.py", path));
}

const char *plan_script_file(const struct plan *plan, struct arena *arena)
{
        const string_list *words = &plan->arguments;
        const char *file = words->count ? plan_argument_file(plan, arena, words->items[0]) : NULL;
        bool awaits_script = !file && words->count > 1 && is_interpreter(plan->program);

        for (size_t i = 1; !file && i < words->count; i++) {
                const char *word = words->items[i], *before = words->items[i - 1];

                if (awaits_script && matches("@(python|pypy)*", path_name(plan->program)) &&
                    matches("-*([a-zA-Z])m", before) && (file = module_file(plan, arena, word)))
                        break;
                /* The script can still come only if the word before is an option, or the value of one. */
                awaits_script &=
                        !gives_the_code(before) && (*before == '-' || (i > 1 && *words->items[i - 2] == '-'));
                if (*word != '-' && (awaits_script || is_named_like_a_script(word)))
                        file = plan_argument_file(plan, arena, word);
        }
        return file;
}
