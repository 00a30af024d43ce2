/* What gets executed: the program and the exec helpers. */
#include "plan/program.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.h"
#include "plan/steps.h"

/* 0, or the errno that executing it would give. */
static int check_executable(const char *path)
{
        struct stat status;

        if (stat(path, &status) < 0)
                return errno;
        if (S_ISDIR(status.st_mode))
                return EISDIR;
        return S_ISREG(status.st_mode) && faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0 ? 0 : EACCES;
}

static int fail_to_run(const char *name, int number, cloche_error *error)
{
        bool missing = number == ENOENT || number == ENOTDIR;

        if (missing && !strchr(name, '/'))
                error_set(error, 0, "cannot run %s: not found in PATH%s", name,
                          strchr(name, ' ')         ? "; give each argument by itself, or use sh -c"
                          : access(name, X_OK) == 0 ? "; for the one in this directory, put ./ before it"
                                                    : "");
        else
                error_set(error, number, "cannot run %s", name);
        if (number == EACCES)
                error_advise(error, "make it executable, or name its interpreter before it");
        error_classify(error, missing ? CLOCHE_ERROR_NOT_FOUND : CLOCHE_ERROR_NOT_EXECUTABLE);
        return -1;
}

/* As check_executable, for a path in the view of `planner`, or on the host if that is NULL. What lies in a
 * closed directory counts as missing. */
static int check_candidate(struct planner *planner, const char *path)
{
        const char *file = planner ? planner_host_path(planner, path) : path;
        int number = file ? check_executable(file) : errno;

        return number == EACCES && (!file || access(file, F_OK) < 0) ? ENOENT : number;
}

static const char *from_working_directory(struct planner *planner, const char *path)
{
        const char *start =
                plan_realize(planner->arena, planner->plan->working_directory, SANDBOX_PRIVATE_DIRECTORY);

        return *path == '/' ? path : path_join(planner->arena, start, after(path, "./") ?: path);
}

static int search(struct arena *arena, struct planner *planner, const char *directories, const char *name,
                  const char **path, cloche_error *error)
{
        const char *unusable = NULL;

        for (const char *at = directories, *end;; at = end + 1) {
                end = strchrnul(at, ':');
                *path = end == at ? name : arena_format(arena, "%.*s/%s", (int)(end - at), at, name);
                *path = planner ? from_working_directory(planner, *path) : *path;
                int number = check_candidate(planner, *path);

                if (!number)
                        return 0;
                if (number == EACCES && !unusable)
                        unusable = *path;
                if (!*end)
                        return fail_to_run(unusable ?: name, unusable ? EACCES : ENOENT, error);
        }
}

int find_program_in(struct arena *arena, const char *directories, const char *name, const char **path,
                    cloche_error *error)
{
        const char *found;

        TRY(search(arena, NULL, directories, name, &found, error));
        return path_absolute(arena, NULL, found, path, error);
}

int find_program(struct arena *arena, const char *name, const char *folder, const char **path,
                 cloche_error *error)
{
        if (strchr(name, '/')) {
                TRY(path_absolute(arena, folder, name, path, error));
                int number = check_executable(*path);
                return number ? fail_to_run(*path, number, error) : 0;
        }
        return find_program_in(arena, getenv("PATH") ?: "/usr/bin:/bin", name, path, error);
}

/* A relative path starts at the caller's directory. If nothing is there, it starts at the working
 * directory, as in `docker run`. */
static int find_path_in_view(struct planner *planner, const char *name, cloche_error *error)
{
        if (*name != '/')
                TRY(path_absolute(planner->arena, planner->spec->program_folder, name,
                                  &planner->plan->program, error));
        if (*name != '/' && check_candidate(planner, planner->plan->program) == ENOENT)
                planner->plan->program = from_working_directory(planner, name);

        /* The host cannot look into an engine's image, so there the supervisor checks the program. */
        int number = planner->plan->image.root || planner_host_path(planner, planner->plan->program)
                             ? check_candidate(planner, planner->plan->program)
                             : 0;
        if (number)
                fail_to_run(name, number, &planner->plan->program_error);
        return 0;
}

int find_program_in_view(struct planner *planner, cloche_error *error)
{
        const struct variable *path = plan_variable(planner->plan, "PATH");
        const char *name = planner->plan->program, *found;
        const char *directories = path->kind == VARIABLE_PRIVATE_PATH
                                          ? path_join(planner->arena, SANDBOX_PRIVATE_DIRECTORY, path->value)
                                          : path->value;

        if (strchr(name, '/'))
                TRY(find_path_in_view(planner, name, error));
        else if (planner->plan->image.root && search(planner->arena, planner, directories, name, &found,
                                                     &planner->plan->program_error) == 0)
                planner->plan->program = found;
        if (planner->plan->program_error.status == CLOCHE_STATUS_NOT_FOUND)
                error_advise(&planner->plan->program_error,
                             "with --image it must be in the image or in a granted path");
        return 0;
}

int check_program_is_named(const cloche_spec *spec, cloche_error *error)
{
        if (!spec->program)
                return fail(error,
                            "no program was given; name one after --, or as \"program\" in a launch file");
        /* NAME=VALUE before the program is a habit from `env`. The value may be a secret, so it is not
         * quoted. */
        struct bytes name = { spec->program, strcspn(spec->program, "=") };
        if (name.data[name.size] && is_variable_name(name))
                return fail(error, "%.*s=... stands where the program should; pass it with -e or --secret",
                            (int)name.size, name.data);
        return 0;
}

int resolve_program(struct planner *planner, cloche_error *error)
{
        const cloche_spec *spec = planner->spec;

        TRY(check_program_is_named(spec, error));
        planner->plan->program = arena_string(planner->arena, spec->program);
        if (spec->image)
                return 0;
        /* A missing program is no refusal: like any failed start, it has a result and a record. */
        if (find_program(planner->arena, spec->program, spec->program_folder, &planner->plan->program,
                         &planner->plan->program_error) < 0 &&
            planner->plan->program_error.status == CLOCHE_STATUS_FAILED)
                return fail_with(error, &planner->plan->program_error);
        return 0;
}

static int resolve_helper(struct planner *planner, const char *given, const char *origin, const char **helper,
                          cloche_error *error)
{
        struct stat status;

        if (!given || !*given)
                return 0;
        if (*given != '/')
                return fail(error, "%s must be an absolute path", origin);
        if (stat(given, &status) < 0)
                return fail_errno(error, "cannot use %s as %s", given, origin);
        if (!S_ISREG(status.st_mode))
                return fail(error, "cannot use %s as %s: it must be a regular file", given, origin);
        return path_absolute(planner->arena, NULL, given, helper, error);
}

int resolve_exec_helpers(struct planner *planner, cloche_error *error)
{
        bool given = planner->spec->exec_given;
        struct exec_helpers names = { "the exec wrapper", "the exec killer" }, pair = planner->spec->exec;

        if (!given) {
                names = (struct exec_helpers){ "the exec wrapper (CLOCHE_EXEC_WRAPPER)",
                                               "the exec killer (CLOCHE_EXEC_KILLER)" };
                pair = (struct exec_helpers){ getenv("CLOCHE_EXEC_WRAPPER"), getenv("CLOCHE_EXEC_KILLER") };
        }
        TRY(resolve_helper(planner, pair.wrapper, names.wrapper, &planner->plan->exec.wrapper, error));
        TRY(resolve_helper(planner, pair.killer, names.killer, &planner->plan->exec.killer, error));
        if (!planner->plan->exec.wrapper)
                planner->plan->exec.killer = NULL;
        return 0;
}
