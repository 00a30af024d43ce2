/* What gets executed: the program and the exec helpers. */
#include "plan/steps.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.h"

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
                error_set(error, 0, "cannot run %s: not found in PATH", name);
        else
                error_set(error, number, "cannot run %s", name);
        if (error)
                error->status = missing ? CLOCHE_STATUS_NOT_FOUND : CLOCHE_STATUS_NOT_EXECUTABLE;
        return -1;
}

int find_program(struct arena *arena, const char *name, const char *folder, const char **path,
                 cloche_error *error)
{
        const char *search = getenv("PATH"), *unusable = NULL;

        if (strchr(name, '/')) {
                TRY(path_absolute(arena, folder, name, path, error));
                int number = check_executable(*path);
                return number ? fail_to_run(*path, number, error) : 0;
        }
        for (const char *at = search ? search : "/usr/bin:/bin", *end;; at = end + 1) {
                end = strchrnul(at, ':');
                const char *candidate =
                        end == at ? name : arena_format(arena, "%.*s/%s", (int)(end - at), at, name);
                int number = check_executable(candidate);

                if (!number)
                        return path_absolute(arena, NULL, candidate, path, error);
                if (number == EACCES && !unusable && access(candidate, F_OK) == 0)
                        unusable = candidate;
                if (!*end)
                        return unusable ? fail_to_run(unusable, EACCES, error)
                                        : fail_to_run(name, ENOENT, error);
        }
}

int resolve_program(struct plan *plan, cloche_error *error)
{
        const cloche_spec *spec = plan->spec;

        if (!spec->program)
                return fail(error,
                            "no program was given; name one after --, or as \"program\" in a launch file");
        plan->program = arena_string(&plan->arena, spec->program);
        /* A missing program is no refusal: like any failed start, it has a result and a record. */
        if (find_program(&plan->arena, spec->program, spec->program_folder, &plan->program,
                         &plan->program_error) < 0 &&
            plan->program_error.status == CLOCHE_STATUS_FAILED)
                return fail(error, "%s", plan->program_error.message);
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
