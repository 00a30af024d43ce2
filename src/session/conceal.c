/* Works out which files are the evaluator's. They are what its launch names, less what the implementation's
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

/* A repository has copies of the files that are hidden in its checkout. */
static void hide_history(cloche_spec *spec, const string_list *directories, const string_list *hidden)
{
        list_each (directory, directories)
                if (holds_any(*directory, hidden))
                        list_add(&spec->arena, &spec->hidden, path_join(&spec->arena, *directory, ".git"));
}

int conceal_evaluator(const struct role *evaluator, struct role *implementation, cloche_error *error)
{
        cloche_spec *spec = implementation->spec;
        struct holdings theirs = list_holdings(&spec->arena, evaluator),
                        ours = list_holdings(&spec->arena, implementation);
        string_list hidden = { 0 };

        for (enum use use = 0; use < USE_COUNT; use++)
                list_each (path, &theirs.paths[use])
                        if (!is_shared(*path, use, &ours))
                                list_add(&spec->arena, &hidden, *path);
        list_each (path, &hidden)
                list_add(&spec->arena, &spec->hidden, *path);
        for (enum use use = USE_INPUT; use < USE_COUNT; use++)
                hide_history(spec, &ours.paths[use], &hidden);
        return arena_check(&spec->arena, 0, error);
}
