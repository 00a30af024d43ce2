/* Hides the evaluator's files from the implementation. They are the paths that the evaluator's launch names,
 * except those that the implementation's launch names in the same way, and except the system's. */
#include "task/conceal.h"

#include <sys/stat.h>

#include "base/path.h"
#include "plan/program.h"

/* Canonical paths, by the way in which a launch names them. */
enum use {
        USE_PRIVATE, /* launch files and env files: never shared */
        USE_COMMAND, /* the program, its arguments and its standard input */
        USE_INPUT,
        USE_GRANT,
        USE_HOME, /* the workspace and the folders of the launch files */
        USE_COUNT,
};

struct holdings {
        struct arena *arena;
        string_list paths[USE_COUNT];
};

void role_hide(struct role *role, const char *path)
{
        list_add(&role->spec->arena, &role->spec->hidden, path);
}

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

/* A word that may name something from where the worker starts. */
static void note_word(struct holdings *holdings, const cloche_spec *spec, const char *word)
{
        const char *folder = spec->workdir ?: spec->workspace ?: spec->program_folder;

        if (*word == '/' || (*word && folder))
                note(holdings, USE_COMMAND, *word == '/' ? word : path_join(holdings->arena, folder, word));
}

/* What Python's -m runs: a package, or a file of that name. */
static void note_module(struct holdings *holdings, const cloche_spec *spec, const char *module)
{
        char *path = (char *)arena_string(holdings->arena, module);

        for (char *dot = path; (dot = strchr(dot, '.'));)
                *dot = '/';
        note_word(holdings, spec, path);
        note_word(holdings, spec, arena_format(holdings->arena, "%s.py", path));
}

static void note_arguments(struct holdings *holdings, const cloche_spec *spec)
{
        list_each (argument, &spec->arguments) {
                const char *equals = **argument == '-' ? strchr(*argument, '=') : NULL;

                note_word(holdings, spec, equals ? equals + 1 : *argument);
                if (argument > spec->arguments.items && same(argument[-1], "-m"))
                        note_module(holdings, spec, *argument);
        }
}

static void note_env_files(struct holdings *holdings, const cloche_spec *spec)
{
        list_each (entry, &spec->entries)
                if (entry->kind == ENTRY_ENV_FILE)
                        note(holdings, USE_PRIVATE, entry->value);
}

/* Canonical, or NULL. */
static const char *locate(struct arena *arena, const char *name, const char *folder)
{
        const char *path;
        cloche_error missing;

        return find_program(arena, name, folder, &path, &missing) < 0 ? NULL : path_canonical(arena, path);
}

static bool lies_in_any(const char *path, const string_list *directories)
{
        list_each (directory, directories)
                if (path_below(path, *directory))
                        return true;
        return false;
}

static struct holdings list_holdings(struct arena *arena, const struct role *role)
{
        const cloche_spec *spec = role->spec;
        struct holdings holdings = { .arena = arena };

        list_each (file, &role->files) {
                note(&holdings, USE_PRIVATE, *file);
                note(&holdings, USE_HOME, path_parent(arena, *file));
        }
        note_env_files(&holdings, spec);
        if (spec->program && strchr(spec->program, '/'))
                note(&holdings, USE_COMMAND, locate(arena, spec->program, spec->program_folder));
        note_arguments(&holdings, spec);
        note(&holdings, USE_COMMAND, spec->input_file);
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

static bool is_shared(const char *path, const struct holdings *own, const struct holdings *other)
{
        struct stat status;

        if (list_has(&own->paths[USE_PRIVATE], path))
                return false;
        if (is_system(path))
                return true;
        for (enum use use = USE_COMMAND; use < USE_COUNT; use++)
                if (list_has(&own->paths[use], path) && list_has(&other->paths[use], path))
                        return true;
        /* A directory cannot be hidden from a worker that lives in it. */
        return stat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
               (holds_any(path, &other->paths[USE_HOME]) || holds_any(path, &other->paths[USE_COMMAND]));
}

static bool is_named(const char *path, const struct holdings *holdings)
{
        for (enum use use = 0; use < USE_COUNT; use++)
                if (list_has(&holdings->paths[use], path))
                        return true;
        return false;
}

/* Refuses to hide a file that the implementation asked for. An empty file in its place would only fail later,
 * and obscurely. */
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

/* A program that the implementation runs from PATH is always its own. One that the evaluator runs from PATH
 * is hidden only if it lies among the evaluator's files. */
static void note_programs_on_path(struct holdings *theirs, const cloche_spec *evaluator,
                                  struct holdings *ours, const cloche_spec *implementation)
{
        struct arena *arena = ours->arena;
        const char *judge = locate(arena, evaluator->program, evaluator->program_folder);

        if (judge && lies_in_any(judge, &theirs->paths[USE_HOME]))
                note(theirs, USE_COMMAND, judge);
        note(ours, USE_COMMAND, locate(arena, implementation->program, implementation->program_folder));
        list_each (tool, &implementation->tools)
                note(ours, USE_COMMAND, locate(arena, *tool, NULL));
}

/* Elsewhere a role sees its working directory only through its workspace or a grant, which count already. */
static void note_workdir_in_data(struct holdings *holdings, const cloche_spec *spec, const char *data)
{
        const char *folder = spec->workdir && *spec->workdir == '/'
                                     ? path_canonical(holdings->arena, spec->workdir)
                                     : NULL;
        const char *below = folder ? path_below(folder, data) : NULL;

        if (below && *below)
                list_add(holdings->arena, &holdings->paths[USE_HOME], folder);
}

static int conceal_private_data(struct role *implementation, const struct holdings *holdings,
                                const char *data, cloche_error *error)
{
        const char *spelled = path_join(holdings->arena, data, "private"),
                   *folder = path_canonical(holdings->arena, spelled);

        if (!folder)
                return 0;
        for (enum use use = 0; use < USE_COUNT; use++)
                list_each (path, &holdings->paths[use])
                        if (path_below(*path, folder))
                                return fail(error,
                                            "the implementation names %s, but a dataset's private/ is for "
                                            "the evaluator alone",
                                            *path);
        role_hide(implementation, spelled);
        return 0;
}

int conceal_evaluator(const struct role *evaluator, struct role *implementation, const char *data,
                      const char *result, cloche_error *error)
{
        struct arena *arena = &implementation->spec->arena;
        struct holdings theirs = list_holdings(arena, evaluator), ours = list_holdings(arena, implementation);

        note_workdir_in_data(&theirs, evaluator->spec, data);
        note_workdir_in_data(&ours, implementation->spec, data);
        TRY(conceal_private_data(implementation, &ours, data, error));
        note_programs_on_path(&theirs, evaluator->spec, &ours, implementation->spec);
        for (enum use use = 0; use < USE_COUNT; use++)
                list_each (path, &theirs.paths[use])
                        if (!same(*path, data) && !same(*path, result) && !is_shared(*path, &theirs, &ours)) {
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

void conceal_env_files(const struct role *owner, struct role *other)
{
        if (!owner->imports_secrets)
                return;

        struct holdings files = { .arena = &other->spec->arena }, named = list_holdings(files.arena, other);
        note_env_files(&files, owner->spec);
        list_each (file, &files.paths[USE_PRIVATE])
                if (!is_named(*file, &named))
                        role_hide(other, *file);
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

        if (is_granted_writing(role->spec, arena, folder, data))
                return fail(error, "the %s could write in %s; make that grant read-only", role->name, folder);
        /* The whole folder is hidden where possible, since a volume of its parent would show the data
         * writable elsewhere. */
        role_hide(role, is_named(folder, &holdings) ? path_join(arena, folder, RECEIPT_NAME) : folder);
        return 0;
}
