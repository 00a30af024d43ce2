/* What a role must not reach. The evaluator's files are what its launch names, less what the implementation's
 * launch names in the same way, and less the system's. */
#include "session/task.h"

#include <sys/stat.h>

#include "base/path.h"

/* Canonical paths, by the way in which a launch names them. */
enum use {
        USE_PRIVATE, /* launch files and env files: never shared */
        USE_COMMAND,
        USE_INPUT,
        USE_GRANT,
        USE_HOME, /* the workspace and the folders of the launch files */
        USE_COUNT,
};

struct holdings {
        struct arena *arena;
        string_list paths[USE_COUNT];
};

static void note(struct holdings *holdings, enum use use, const char *path)
{
        const char *canonical = path ? path_canonical(holdings->arena, path) : NULL;

        if (canonical)
                list_add(holdings->arena, &holdings->paths[use], canonical);
}

static void note_each(struct holdings *holdings, enum use use, const string_list *paths)
{
        list_each (path, paths)
                note(holdings, use, *path);
}

/* An argument, or the value of an --option=value, that names something from where the worker starts. */
static void note_argument(struct holdings *holdings, const cloche_spec *spec, const char *argument)
{
        const char *folder = spec->workdir ?: spec->workspace ?: spec->program_folder;
        const char *equals = *argument == '-' ? strchr(argument, '=') : NULL;
        const char *path = equals ? equals + 1 : argument;

        if (*path == '/' || (*path && folder))
                note(holdings, USE_COMMAND, *path == '/' ? path : path_join(holdings->arena, folder, path));
}

static struct holdings list_holdings(struct arena *arena, const struct role *role)
{
        const cloche_spec *spec = role->spec;
        struct holdings holdings = { .arena = arena };

        list_each (file, &role->files) {
                note(&holdings, USE_PRIVATE, *file);
                note(&holdings, USE_HOME, path_parent(arena, *file));
        }
        list_each (entry, &spec->entries)
                if (entry->kind == ENTRY_ENV_FILE)
                        note(&holdings, USE_PRIVATE, entry->value);
        if (strchr(spec->program, '/'))
                note(&holdings, USE_COMMAND, spec->program);
        list_each (argument, &spec->arguments)
                note_argument(&holdings, spec, *argument);
        note_each(&holdings, USE_INPUT, &spec->inputs);
        note_each(&holdings, USE_GRANT, &spec->reads);
        note_each(&holdings, USE_GRANT, &spec->writes);
        list_each (volume, &spec->volumes)
                note(&holdings, USE_GRANT, volume->source);
        note(&holdings, USE_HOME, spec->workspace);
        return holdings;
}

/* Whether it lies in, or holds, what any program may need. */
static bool is_system(const char *path)
{
        static const char *const places[] = { "/bin",           "/sbin",        "/lib",
                                              "/lib64",         "/usr/bin",     "/usr/sbin",
                                              "/usr/lib",       "/usr/lib64",   "/usr/libexec",
                                              "/usr/share",     "/usr/include", "/usr/local/bin",
                                              "/usr/local/lib", "/etc",         "/nix/store",
                                              "/dev",           "/proc",        "/sys" };

        for (size_t i = 0; i < COUNT(places); i++)
                if (path_below(path, places[i]) || path_below(places[i], path))
                        return !path_below(path, "/dev/shm");
        return false;
}

static bool holds_any(const char *directory, const string_list *paths)
{
        list_each (path, paths)
                if (path_below(*path, directory))
                        return true;
        return false;
}

static bool is_shared(const char *path, enum use use, const struct holdings *other)
{
        struct stat status;

        if (use == USE_PRIVATE)
                return false;
        if (is_system(path) || list_has(&other->paths[use], path))
                return true;
        /* A directory cannot be hidden from a worker that lives in it. */
        return stat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
               (holds_any(path, &other->paths[USE_HOME]) || holds_any(path, &other->paths[USE_COMMAND]));
}

/* An empty file in place of one that it asked for would only fail later, and obscurely. */
static int check_not_needed(const char *path, const struct holdings *implementation, cloche_error *error)
{
        for (enum use use = USE_COMMAND; use < USE_COUNT; use++)
                if (list_has(&implementation->paths[use], path))
                        return fail(error,
                                    "the implementation names %s, which is the evaluator's; leave it out, or "
                                    "share it by naming it with the same key in both launch files",
                                    path);
        return 0;
}

int conceal_evaluator(const struct role *evaluator, struct role *implementation, cloche_error *error)
{
        struct arena *arena = &implementation->spec->arena;
        struct holdings theirs = list_holdings(arena, evaluator), ours = list_holdings(arena, implementation);

        for (enum use use = 0; use < USE_COUNT; use++)
                list_each (path, &theirs.paths[use])
                        if (!is_shared(*path, use, &ours)) {
                                TRY(check_not_needed(*path, &ours, error));
                                role_hide(implementation, *path);
                        }
        /* A repository has copies of the files that are hidden in its checkout. */
        for (enum use use = USE_INPUT; use < USE_COUNT; use++)
                list_each (directory, &ours.paths[use])
                        if (holds_any(*directory, &implementation->spec->hidden))
                                role_hide(implementation, path_join(arena, *directory, ".git"));
        return arena_check(arena, 0, error);
}

static bool is_granted_writing(const cloche_spec *spec, struct arena *arena, const char *folder,
                               const char *data)
{
        struct holdings writable = { .arena = arena }, elsewhere = { .arena = arena };

        note_each(&writable, USE_GRANT, &spec->writes);
        note(&writable, USE_GRANT, spec->profile == PROFILE_GOVERNED ? spec->workspace : NULL);
        list_each (volume, &spec->volumes)
                note(&elsewhere, USE_GRANT, volume->writable ? volume->source : NULL);
        return holds_any(data, &writable.paths[USE_GRANT]) || holds_any(folder, &elsewhere.paths[USE_GRANT]);
}

int guard_dataset(struct role *role, const char *data, cloche_error *error)
{
        struct arena *arena = &role->spec->arena;
        const char *folder = path_parent(arena, data);
        struct holdings holdings = list_holdings(arena, role);
        bool is_named = false;

        if (is_granted_writing(role->spec, arena, folder, data))
                return fail(error, "the %s could write in %s; make that grant read-only", role->name, folder);
        for (enum use use = 0; use < USE_COUNT; use++)
                is_named = is_named || list_has(&holdings.paths[use], folder);
        /* The whole folder where possible: a volume of its parent would show the data writable elsewhere. */
        role_hide(role, is_named ? path_join(arena, folder, RECEIPT_NAME) : folder);
        return 0;
}
