/* What gets executed: the program and the exec helpers. */
#include "plan/steps.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.h"
#include "plan/view/image.h"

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

/* As check_executable, for a path in the view of `plan`, or on the host if that is NULL. What lies in a
 * closed directory counts as missing. */
static int check_candidate(struct plan *plan, const char *path)
{
        const char *file = plan ? plan_host_path(plan, path) : path;
        int number = file ? check_executable(file) : errno;

        return number == EACCES && (!file || access(file, F_OK) < 0) ? ENOENT : number;
}

static const char *from_working_directory(struct plan *plan, const char *path)
{
        const char *start = plan_realize(&plan->arena, plan->working_directory, SANDBOX_PRIVATE_DIRECTORY);

        return *path == '/' ? path : path_join(&plan->arena, start, after(path, "./") ?: path);
}

static int search(struct arena *arena, struct plan *plan, const char *directories, const char *name,
                  const char **path, cloche_error *error)
{
        const char *unusable = NULL;

        for (const char *at = directories, *end;; at = end + 1) {
                end = strchrnul(at, ':');
                *path = end == at ? name : arena_format(arena, "%.*s/%s", (int)(end - at), at, name);
                *path = plan ? from_working_directory(plan, *path) : *path;
                int number = check_candidate(plan, *path);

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

/* A relative path starts at the caller's directory as without an image, or else as in `docker run`. */
static int find_path_in_view(struct plan *plan, const char *name, cloche_error *error)
{
        if (*name != '/')
                TRY(path_absolute(&plan->arena, plan->spec->program_folder, name, &plan->program, error));
        if (*name != '/' && check_candidate(plan, plan->program) == ENOENT)
                plan->program = from_working_directory(plan, name);

        /* What an engine's image has, only the supervisor finds out. */
        int number = plan->image.root || plan_host_path(plan, plan->program)
                             ? check_candidate(plan, plan->program)
                             : 0;
        if (number)
                fail_to_run(name, number, &plan->program_error);
        return 0;
}

int find_program_in_view(struct plan *plan, cloche_error *error)
{
        const struct variable *path = plan_variable(plan, "PATH");
        const char *name = plan->program, *found;
        const char *directories = path->kind == VARIABLE_PRIVATE_PATH
                                          ? path_join(&plan->arena, SANDBOX_PRIVATE_DIRECTORY, path->value)
                                          : path->value;

        if (strchr(name, '/'))
                TRY(find_path_in_view(plan, name, error));
        else if (plan->image.root &&
                 search(&plan->arena, plan, directories, name, &found, &plan->program_error) == 0)
                plan->program = found;
        if (plan->program_error.status == CLOCHE_STATUS_NOT_FOUND)
                error_advise(&plan->program_error,
                             "with --image it must be in the image or in a granted path");
        return 0;
}

int check_program_is_named(const cloche_spec *spec, cloche_error *error)
{
        if (!spec->program)
                return fail(error,
                            "no program was given; name one after --, or as \"program\" in a launch file");
        /* As `env` would take it. What follows the name may be a secret. */
        struct bytes name = { spec->program, strcspn(spec->program, "=") };
        if (name.data[name.size] && is_variable_name(name))
                return fail(error, "%.*s=... stands where the program should; pass it with -e or --secret",
                            (int)name.size, name.data);
        return 0;
}

int resolve_program(struct plan *plan, cloche_error *error)
{
        const cloche_spec *spec = plan->spec;

        TRY(check_program_is_named(spec, error));
        plan->program = arena_string(&plan->arena, spec->program);
        if (spec->image)
                return 0;
        /* A missing program is no refusal: like any failed start, it has a result and a record. */
        if (find_program(&plan->arena, spec->program, spec->program_folder, &plan->program,
                         &plan->program_error) < 0 &&
            plan->program_error.status == CLOCHE_STATUS_FAILED)
                return fail_with(error, &plan->program_error);
        return 0;
}

static int resolve_helper(struct plan *plan, const char *given, const char *origin, const char **helper,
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
        return path_absolute(&plan->arena, NULL, given, helper, error);
}

int resolve_exec_helpers(struct plan *plan, cloche_error *error)
{
        bool given = plan->spec->exec_given;
        struct exec_helpers names = { "the exec wrapper", "the exec killer" }, pair = plan->spec->exec;

        if (!given) {
                names = (struct exec_helpers){ "the exec wrapper (CLOCHE_EXEC_WRAPPER)",
                                               "the exec killer (CLOCHE_EXEC_KILLER)" };
                pair = (struct exec_helpers){ getenv("CLOCHE_EXEC_WRAPPER"), getenv("CLOCHE_EXEC_KILLER") };
        }
        TRY(resolve_helper(plan, pair.wrapper, names.wrapper, &plan->exec.wrapper, error));
        TRY(resolve_helper(plan, pair.killer, names.killer, &plan->exec.killer, error));
        if (!plan->exec.wrapper)
                plan->exec.killer = NULL;
        return 0;
}
