/* The worker's variables and private directories, from the defaults and the spec's entries. */
#include "plan/steps.h"

#include <inttypes.h>

#include "base/path.h"
#include "plan/candidates.h"
#include "secret/entry_index.h"
#include "secret/env_file.h"
#include "secret/looks.h"
#include "secret/names.h"

static const struct variable fixed_variables[] = {
        { "TZ", "UTC", VARIABLE_PUBLIC, false },
        { "PYTHONNOUSERSITE", "1", VARIABLE_PUBLIC, false },
        { "PYTHONDONTWRITEBYTECODE", "1", VARIABLE_PUBLIC, false },
        { "HOME", "/home", VARIABLE_PRIVATE_PATH, false },
        { "R_USER", "/home", VARIABLE_PRIVATE_PATH, false },
        { "TMPDIR", "/tmp", VARIABLE_PRIVATE_PATH, false },
        { "TMP", "/tmp", VARIABLE_PRIVATE_PATH, false },
        { "TEMP", "/tmp", VARIABLE_PRIVATE_PATH, false },
        { "XDG_CONFIG_HOME", "/config", VARIABLE_PRIVATE_PATH, false },
        { "XDG_CACHE_HOME", "/cache", VARIABLE_PRIVATE_PATH, false },
        { "XDG_DATA_HOME", "/data", VARIABLE_PRIVATE_PATH, false },
        { "XDG_STATE_HOME", "/state", VARIABLE_PRIVATE_PATH, false },
        { "XDG_RUNTIME_DIR", "/runtime", VARIABLE_PRIVATE_PATH, false },
        { "PYTHONUSERBASE", "/data/python", VARIABLE_PRIVATE_PATH, false },
        { "PIP_CACHE_DIR", "/cache/pip", VARIABLE_PRIVATE_PATH, false },
        { "UV_CACHE_DIR", "/cache/uv", VARIABLE_PRIVATE_PATH, false },
        { "R_LIBS_USER", "/cache/r/library", VARIABLE_PRIVATE_PATH, false },
        { "JULIA_DEPOT_PATH", "/cache/julia", VARIABLE_PRIVATE_PATH, false },
};

struct gathering {
        struct planner *planner;
        candidate_list candidates;
        const struct entry *file; /* the env file that is being read */

        struct entry_index earlier; /* of the env files' entries among the first `indexed` candidates */
        size_t indexed;
};

static void gathering_release(struct gathering *gathering)
{
        entry_index_release(&gathering->earlier);
}

static void propose(struct gathering *gathering, struct variable variable, enum origin origin, bool from_file)
{
        list_add(gathering->planner->arena, &gathering->candidates,
                 (struct candidate){ variable, origin, from_file, gathering->candidates.count });
}

/* Proposes a variable that the spec gives. A locale or a time zone needs no --override in some cases. A
 * task's role gets fewer of them, because its result should not depend on what its identity leaves out. */
static void propose_given(struct gathering *gathering, struct variable variable, bool from_file)
{
        const char *name = variable.name;
        bool is_plain = variable.kind == VARIABLE_PUBLIC || variable.kind == VARIABLE_IMPORTED;

        if (!is_plain || !is_regional_name(name)) {
                propose(gathering, variable, ORIGIN_ENTRY, from_file);
                return;
        }

        bool is_category = is_locale_category(name), in_role = gathering->planner->spec->is_role;
        bool is_standard =
                same(name, "TZ") ? same(variable.value, "UTC") : is_standard_locale(variable.value);
        bool in_env_file = from_file && variable.kind == VARIABLE_IMPORTED;
        bool is_allowed = is_category ? !in_role : is_standard || (in_env_file && !in_role);

        if (is_allowed && !is_category)
                variable.kind = VARIABLE_PUBLIC;
        propose(gathering, variable, is_allowed ? ORIGIN_REGIONAL : ORIGIN_ENTRY, from_file);
}

static bool is_public(const struct planner *planner, const char *name)
{
        return list_has(&planner->spec->public_names, name);
}

/* Has the value redacted if it looks secret, and says whether it does. */
static bool hide_if_secret(struct planner *planner, const struct variable *variable, bool from_file)
{
        struct bytes name = bytes_of(variable->name), value = bytes_of(variable->value);

        if (!(from_file ? looks_secret_in_file : looks_secret)(name, value) ||
            is_public(planner, variable->name))
                return false;
        list_add(planner->arena, &planner->plan->hidden_imports, { .name = variable->name, .value = value });
        return true;
}

static int check_not_reserved(const char *name, cloche_error *error)
{
        return after(name, "CLOCHE_PROTOCOL_")
                       ? fail(error, "%s is reserved for sessions; use another name", name)
                       : 0;
}

static int propose_import(struct gathering *gathering, const char *name, const char *value, bool from_file,
                          cloche_error *error)
{
        struct planner *planner = gathering->planner;

        TRY(check_not_reserved(name, error));
        if (!value)
                return 0;
        struct variable imported = { arena_string(planner->arena, name), arena_string(planner->arena, value),
                                     VARIABLE_IMPORTED, true };
        /* The value is redacted even if a later entry wins, since the worker may print the file that holds
         * it. */
        hide_if_secret(planner, &imported, from_file);
        propose_given(gathering, imported, from_file);
        return 0;
}

static int propose_file_entry(void *context, const char *name, const char *value, cloche_error *error)
{
        struct gathering *gathering = context;

        return propose_import(gathering, name, value, gathering->file->from_file, error);
}

/* The value of `name` in an earlier env file or line, for ${NAME}. The index is built only here, so a file
 * without references pays nothing for it. */
static const char *find_earlier(void *context, const char *name)
{
        struct gathering *gathering = context;

        while (gathering->indexed < gathering->candidates.count) {
                const struct candidate *next = &gathering->candidates.items[gathering->indexed++];

                if (next->from_file &&
                    (next->variable.kind == VARIABLE_IMPORTED || next->origin == ORIGIN_REGIONAL))
                        entry_index_set(&gathering->earlier, gathering->planner->arena, next->variable.name,
                                        next->variable.value);
        }
        return entry_index_find(&gathering->earlier, name);
}

static int propose_env_file(struct gathering *gathering, const struct entry *file, cloche_error *error)
{
        struct planner *planner = gathering->planner;
        size_t hidden = planner->plan->hidden_imports.count;
        const char *path = file->value;
        struct source source = { 0 };

        gathering->file = file;
        /* On a cluster's node each -e KEY arrives as an env file too. Such a file is not `from_file`, and
         * keeps the rules of -e. */
        env_finder find = file->from_file ? find_earlier : NULL;
        TRY(file->content ? env_file_visit(bytes_of(file->content), path, propose_file_entry, find, gathering,
                                           error)
                          : env_file_read(planner->arena, path, &source, propose_file_entry, find, gathering,
                                          error));
        if (source.opened)
                list_add(planner->arena, &planner->plan->env_files, source);
        if (planner->plan->hidden_imports.count > hidden &&
            (path = source.is_file ? source.opened : path_canonical(planner->arena, path)))
                list_add(planner->arena, &planner->plan->secret_files, path);
        return 0;
}

static int propose_plain_entry(struct gathering *gathering, const char *entry, cloche_error *error)
{
        struct bytes name = { entry, strcspn(entry, "=") };

        return propose_import(gathering, arena_copy(gathering->planner->arena, name), entry + name.size + 1,
                              true, error);
}

/* The path below {worker} in a variable. In a search path, only the first entry starts with {worker}. */
static const char *first_path(struct planner *planner, const struct variable *variable)
{
        size_t size = strcspn(variable->value, ends_with(variable->name, "PATH") ? ":" : "");

        return arena_copy(planner->arena, (struct bytes){ variable->value, size });
}

static int propose_value(struct gathering *gathering, const struct entry *entry, cloche_error *error)
{
        struct planner *planner = gathering->planner;
        const char *name = entry->name, *below = path_below(entry->value, WORKER_PLACEHOLDER);
        struct variable variable = { .name = arena_string(planner->arena, name),
                                     .value = arena_string(planner->arena, below ? below : entry->value),
                                     .is_given = true };

        TRY(check_not_reserved(name, error));
        if (same(entry->value, SECRET_PLACEHOLDER))
                variable.kind = VARIABLE_SECRET;
        else if (same(entry->value, SECRET_FILE_PLACEHOLDER))
                variable.kind = VARIABLE_SECRET_FILE;
        else if (below)
                variable.kind = VARIABLE_PRIVATE_PATH;
        else if (is_labelled_secret(bytes_of(name), bytes_of(entry->value)) && !is_public(planner, name))
                return fail(error,
                            "the value of %s looks secret, and a public value is recorded; pass it with "
                            "--secret %s, or add --public %s if it is none",
                            name, name, name);

        if (below && !path_is_plain(first_path(planner, &variable)))
                return fail(error, "the path below {worker} in %s has an empty, . or .. component", name);
        if (entry->kind == ENTRY_OVERRIDE && variable_is_channel(&variable))
                return fail(error, "--override takes a public value, so %s cannot be a secret", name);
        if (entry->kind == ENTRY_OVERRIDE)
                propose(gathering, variable, ORIGIN_OVERRIDE, entry->from_file);
        else
                propose_given(gathering, variable, entry->from_file);
        return 0;
}

/* An image's variables never cause a refusal, since the caller did not choose them. Returns the image's
 * PATH, or NULL. */
static const char *propose_image_variables(struct gathering *gathering)
{
        struct planner *planner = gathering->planner;
        const char *path = NULL;

        list_each (entry, &planner->premises->image->variables) {
                struct bytes name = { *entry, strcspn(*entry, "=") };
                struct variable variable = {
                        .name = arena_copy(planner->arena, name),
                        .value = arena_string(planner->arena, *entry + name.size + !!name.data[name.size])
                };

                if (!name.data[name.size] || !is_variable_name(name) ||
                    check_not_reserved(variable.name, NULL) < 0)
                        continue;
                if (same(variable.name, "PATH"))
                        path = variable.value;
                if (hide_if_secret(planner, &variable, false))
                        variable.kind = VARIABLE_IMPORTED;
                propose(gathering, variable, ORIGIN_DEFAULT, false);
        }
        return path;
}

static const char *default_path(struct planner *planner, const char *of_image)
{
        string_list seen = { 0 };
        const char *path = "";

        list_each (directory, &planner->search_path) {
                /* A colon would turn the rest of the name into a relative entry. */
                if (same(*directory, "/usr/bin") || same(*directory, "/bin") || strchr(*directory, ':') ||
                    list_has(&seen, *directory))
                        continue;
                list_add(planner->arena, &seen, *directory);
                path = arena_format(planner->arena, "%s%s:", path, *directory);
        }
        planner->tool_path = path;
        if (of_image)
                return arena_format(planner->arena, "%s%s", path, of_image);
        /* In an image or a lasting sandbox the worker's PATH must find programs. In any other launch the
         * caller's PATH has found the program, and its directory is in `path` already. */
        bool finds_programs = planner->spec->image || planner->spec->is_lasting;
        return arena_format(planner->arena, "%s%s/usr/bin:/bin", path,
                            finds_programs ? "/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin:" : "");
}

/* Proposes the variables of --inherit, over which the spec's own entries win. A command in a lasting
 * sandbox has them from its sandbox already. */
static void propose_inherited(struct gathering *gathering)
{
        struct planner *planner = gathering->planner;

        list_each (entry, &planner->plan->inherited) {
                struct bytes name = { *entry, strcspn(*entry, "=") };
                struct variable variable = { .name = arena_copy(planner->arena, name),
                                             .value = *entry + name.size + 1 };

                if (!planner->plan->is_of_command)
                        propose(gathering, variable,
                                is_regional_name(variable.name) ? ORIGIN_REGIONAL : ORIGIN_DEFAULT, true);
        }
}

/* Go's collector reads no file and asks no call for a limit. The tenth that is left is for what it does not
 * count, such as the program's code. */
static void propose_memory_limit(struct gathering *gathering)
{
        uint64_t limit = gathering->planner->spec->limits[LIMIT_MEMORY];

        if (limit == UNLIMITED)
                return;
        const char *bytes = arena_format(gathering->planner->arena, "%" PRIu64, limit - limit / 10);
        propose(gathering, (struct variable){ .name = "GOMEMLIMIT", .value = bytes }, ORIGIN_DEFAULT, false);
}

static int gather(struct gathering *gathering, cloche_error *error)
{
        struct planner *planner = gathering->planner;

        /* First, so that an image's own value wins. */
        propose_memory_limit(gathering);
        const char *path = default_path(planner, propose_image_variables(gathering));
        const char *locale = planner->spec->is_session || planner->spec->is_role ? "C" : "C.UTF-8";

        propose(gathering, (struct variable){ .name = "PATH", .value = path }, ORIGIN_DEFAULT, false);
        list_each (variable, &planner->tool_variables)
                propose(gathering, *variable, ORIGIN_DEFAULT, false);
        propose(gathering, (struct variable){ .name = "LANG", .value = locale }, ORIGIN_FIXED, false);
        propose(gathering, (struct variable){ .name = "LC_ALL", .value = locale }, ORIGIN_FIXED, false);
        for (size_t i = 0; i < COUNT(fixed_variables); i++)
                propose(gathering, fixed_variables[i], ORIGIN_FIXED, false);
        propose_inherited(gathering);
        list_each (given, &planner->plan->network.trust_variables)
                propose(gathering, (struct variable){ .name = given->name, .value = given->value },
                        ORIGIN_DEFAULT, false);
        list_each (given, &planner->plan->network.variables) {
                TRY(check_not_reserved(given->name, error));
                propose(gathering,
                        (struct variable){ .name = arena_string(planner->arena, given->name),
                                           .value = arena_string(planner->arena, given->value) },
                        ORIGIN_NETWORK, false);
        }

        list_each (entry, &planner->spec->plain_entries)
                TRY(propose_plain_entry(gathering, *entry, error));
        list_each (entry, &planner->spec->entries) {
                if (entry->kind == ENTRY_ENV_FILE)
                        TRY(propose_env_file(gathering, entry, error));
                else if (entry->kind == ENTRY_IMPORT)
                        TRY(propose_import(gathering, entry->name, entry->content ?: getenv(entry->name),
                                           false, error));
                else
                        TRY(propose_value(gathering, entry, error));
        }
        return 0;
}

static void add_directory(struct planner *planner, const char *below)
{
        for (const char *end = below; *end;) {
                end = strchrnul(end + 1, '/');
                list_add(planner->arena, &planner->plan->directories,
                         arena_copy(planner->arena, (struct bytes){ below, (size_t)(end - below) }));
        }
}

static void collect_directories(struct planner *planner)
{
        const char *start = path_below(planner->plan->working_directory, WORKER_PLACEHOLDER);

        /* The fixed directories are always made, even if --override points their variable elsewhere. */
        for (size_t i = 0; i < COUNT(fixed_variables); i++)
                if (fixed_variables[i].kind == VARIABLE_PRIVATE_PATH)
                        add_directory(planner, fixed_variables[i].value);
        list_each (variable, &planner->plan->variables)
                if (variable->kind == VARIABLE_PRIVATE_PATH)
                        add_directory(planner, first_path(planner, variable));
        for (size_t i = 0; !planner->plan->is_of_command && i < planner->plan->seeds.count; i++) {
                const char *folder = path_parent(planner->arena, planner->plan->seeds.items[i].path);

                add_directory(planner, same(folder, "/") ? "" : folder);
        }
        if (start)
                add_directory(planner, start);
        list_sort_unique(&planner->plan->directories);
}

/* Java has one variable for all its options, so the user's value would drop Cloche's trust store. Both are
 * kept. The user's options come last, and so can still name another store. */
static void keep_java_trusting(struct planner *planner)
{
        struct variable *options = (struct variable *)plan_variable(planner->plan, JAVA_OPTIONS);

        if (planner->plan->network.setup.trusts && options && options->is_given &&
            (options->kind == VARIABLE_PUBLIC || options->kind == VARIABLE_IMPORTED))
                options->value = arena_format(planner->arena, JAVA_TRUST_OPTION " %s", options->value);
}

int resolve_environment(struct planner *planner, cloche_error *error)
{
        scoped(gathering_release) struct gathering gathering = { .planner = planner };

        TRY(arena_check(planner->arena, gather(&gathering, error), error));
        TRY(choose_variables(planner, &gathering.candidates, error));
        keep_java_trusting(planner);
        collect_directories(planner);
        return 0;
}
