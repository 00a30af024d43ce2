/* The worker's variables and private directories, from the defaults and the spec's entries. */
#include "plan/steps.h"

#include "base/path.h"
#include "secret/env_file.h"
#include "secret/looks.h"

static const struct variable fixed_variables[] = {
        { "LANG", "C", VARIABLE_PUBLIC, false },
        { "LC_ALL", "C", VARIABLE_PUBLIC, false },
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

/* Where a candidate for a variable comes from. For one name they are weighed in this order. */
enum origin {
        ORIGIN_DEFAULT,
        ORIGIN_FIXED,
        ORIGIN_OVERRIDE,
        ORIGIN_ENTRY,
        ORIGIN_NETWORK,
};

struct candidate {
        struct variable variable;
        enum origin origin;
        bool from_file;
        size_t position;
};

struct gathering {
        struct plan *plan;
        LIST(struct candidate) candidates;
};

static void propose(struct gathering *gathering, struct variable variable, enum origin origin, bool from_file)
{
        list_add(&gathering->plan->arena, &gathering->candidates,
                 (struct candidate){ variable, origin, from_file, gathering->candidates.count });
}

static bool is_public(const struct plan *plan, const char *name)
{
        return list_has(&plan->spec->public_names, name);
}

/* Has the value redacted if it looks secret, and says whether it does. */
static bool hide_if_secret(struct plan *plan, const struct variable *variable, bool from_file)
{
        struct bytes name = bytes_of(variable->name), value = bytes_of(variable->value);

        if (!(from_file ? looks_secret_in_file : looks_secret)(name, value) ||
            is_public(plan, variable->name))
                return false;
        list_add(&plan->arena, &plan->hidden_imports, { .name = variable->name, .value = value });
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
        struct plan *plan = gathering->plan;

        TRY(check_not_reserved(name, error));
        if (!value)
                return 0;
        struct variable imported = { arena_string(&plan->arena, name), arena_string(&plan->arena, value),
                                     VARIABLE_IMPORTED, true };
        /* Also if a later entry wins: the file that holds it may still be printed. */
        hide_if_secret(plan, &imported, from_file);
        propose(gathering, imported, ORIGIN_ENTRY, from_file);
        return 0;
}

static int propose_file_entry(void *gathering, const char *name, const char *value, cloche_error *error)
{
        return propose_import(gathering, name, value, true, error);
}

static int propose_env_file(struct gathering *gathering, const char *path, cloche_error *error)
{
        struct plan *plan = gathering->plan;
        size_t hidden = plan->hidden_imports.count;

        TRY(env_file_read(path, propose_file_entry, gathering, error));
        if (plan->hidden_imports.count > hidden && (path = path_canonical(&plan->arena, path)))
                list_add(&plan->arena, &plan->secret_files, path);
        return 0;
}

/* Of a search path, only the first entry starts with {worker}. */
static const char *first_path(struct plan *plan, const struct variable *variable)
{
        size_t size = strcspn(variable->value, ends_with(variable->name, "PATH") ? ":" : "");

        return arena_copy(&plan->arena, (struct bytes){ variable->value, size });
}

static int propose_value(struct gathering *gathering, const struct entry *entry, cloche_error *error)
{
        struct plan *plan = gathering->plan;
        const char *name = entry->name, *below = path_below(entry->value, WORKER_PLACEHOLDER);
        struct variable variable = { .name = arena_string(&plan->arena, name),
                                     .value = arena_string(&plan->arena, below ? below : entry->value),
                                     .is_given = true };

        TRY(check_not_reserved(name, error));
        if (same(entry->value, SECRET_PLACEHOLDER))
                variable.kind = VARIABLE_SECRET;
        else if (same(entry->value, SECRET_FILE_PLACEHOLDER))
                variable.kind = VARIABLE_SECRET_FILE;
        else if (below)
                variable.kind = VARIABLE_PRIVATE_PATH;
        else if (is_labelled_secret(bytes_of(name), bytes_of(entry->value)) && !is_public(plan, name))
                return fail(error,
                            "the value of %s looks secret, and a public value is recorded; pass it with "
                            "--secret %s, or add --public %s if it is none",
                            name, name, name);

        if (below && !path_is_plain(first_path(plan, &variable)))
                return fail(error, "the path below {worker} in %s has an empty, . or .. component", name);
        if (entry->kind == ENTRY_OVERRIDE && variable_is_channel(&variable))
                return fail(error, "--override takes a public value, so %s cannot be a secret", name);
        propose(gathering, variable, entry->kind == ENTRY_OVERRIDE ? ORIGIN_OVERRIDE : ORIGIN_ENTRY,
                entry->from_file);
        return 0;
}

/* They cause no refusal, since the caller did not choose them. Returns the image's PATH, or NULL. */
static const char *propose_image_variables(struct gathering *gathering)
{
        struct plan *plan = gathering->plan;
        const char *path = NULL;

        list_each (entry, &plan->image_variables) {
                struct bytes name = { *entry, strcspn(*entry, "=") };
                struct variable variable = { .name = arena_copy(&plan->arena, name),
                                             .value = *entry + name.size + 1 };

                if (!name.data[name.size] || !is_variable_name(name) ||
                    check_not_reserved(variable.name, NULL) < 0)
                        continue;
                if (same(variable.name, "PATH"))
                        path = variable.value;
                if (hide_if_secret(plan, &variable, false))
                        variable.kind = VARIABLE_IMPORTED;
                propose(gathering, variable, ORIGIN_DEFAULT, false);
        }
        return path;
}

static const char *default_path(struct plan *plan, const char *of_image)
{
        string_list seen = { 0 };
        const char *path = "";

        list_each (directory, &plan->search_path) {
                /* A colon would turn the rest of the name into a relative entry. */
                if (same(*directory, "/usr/bin") || same(*directory, "/bin") || strchr(*directory, ':') ||
                    list_has(&seen, *directory))
                        continue;
                list_add(&plan->arena, &seen, *directory);
                path = arena_format(&plan->arena, "%s%s:", path, *directory);
        }
        if (of_image)
                return arena_format(&plan->arena, "%s%s", path, of_image);
        return arena_format(&plan->arena, "%s%s/usr/bin:/bin", path,
                            plan->spec->image ? "/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin:" : "");
}

static int gather(struct gathering *gathering, cloche_error *error)
{
        struct plan *plan = gathering->plan;
        const char *path = default_path(plan, propose_image_variables(gathering));

        propose(gathering, (struct variable){ .name = "PATH", .value = path }, ORIGIN_DEFAULT, false);
        list_each (variable, &plan->tool_variables)
                propose(gathering, *variable, ORIGIN_DEFAULT, false);
        for (size_t i = 0; i < COUNT(fixed_variables); i++)
                propose(gathering, fixed_variables[i], ORIGIN_FIXED, false);
        list_each (given, &plan->network.variables) {
                TRY(check_not_reserved(given->name, error));
                propose(gathering,
                        (struct variable){ .name = arena_string(&plan->arena, given->name),
                                           .value = arena_string(&plan->arena, given->value) },
                        ORIGIN_NETWORK, false);
        }

        list_each (entry, &plan->spec->entries) {
                if (entry->kind == ENTRY_ENV_FILE)
                        TRY(propose_env_file(gathering, entry->value, error));
                else if (entry->kind == ENTRY_IMPORT)
                        TRY(propose_import(gathering, entry->name, getenv(entry->name), false, error));
                else
                        TRY(propose_value(gathering, entry, error));
        }
        return 0;
}

static int compare_candidates(const void *left, const void *right)
{
        const struct candidate *a = left, *b = right;
        int order = strcmp(a->variable.name, b->variable.name);

        return order                       ? order
               : a->origin != b->origin    ? (int)a->origin - (int)b->origin
               : a->position < b->position ? -1
                                           : 1;
}

static bool agree(const struct variable *a, const struct variable *b)
{
        return !variable_is_channel(b) &&
               (a->kind == VARIABLE_PRIVATE_PATH) == (b->kind == VARIABLE_PRIVATE_PATH) &&
               same(a->value, b->value);
}

/* These decide between two candidates for one name: 1 if the later one wins, 0 if not, -1 for a refusal. */

static int weigh_against_network(const struct plan *plan, const struct candidate *held,
                                 const struct variable *network, cloche_error *error)
{
        if (held->origin == ORIGIN_FIXED)
                return fail(error, "%s is fixed; give the relay another variable", network->name);
        /* A relay's secret stays outside, whatever was declared or imported under its name. */
        if (list_has(&plan->network.secrets, network->name))
                return 1;
        if (held->origin == ORIGIN_ENTRY && held->variable.kind != VARIABLE_IMPORTED &&
            !agree(network, &held->variable))
                return fail(error, "%s is set by --allow-host or --relay; replace it with --override",
                            network->name);
        return held->origin != ORIGIN_OVERRIDE;
}

static int weigh_against_fixed(const struct candidate *fixed, const struct candidate *entry,
                               cloche_error *error)
{
        const char *name = fixed->variable.name;

        if (agree(&fixed->variable, &entry->variable))
                return 0;
        if (fixed->origin == ORIGIN_FIXED)
                return fail(error, "%s is fixed; replace it on purpose with --override %s=VALUE", name, name);
        if (entry->from_file && !variable_is_channel(&entry->variable))
                return 0;
        return fail(error, "%s is given both with --override and without; keep one", name);
}

static int weigh_entries(const struct variable *held, const struct variable *next, cloche_error *error)
{
        if (held->kind == next->kind || (!variable_is_channel(held) && !variable_is_channel(next)))
                return 1;
        if (held->kind == VARIABLE_IMPORTED || next->kind == VARIABLE_IMPORTED)
                return variable_is_channel(next);
        return fail(error, "the secret %s is also %s; keep one", held->name,
                    variable_is_channel(held) && variable_is_channel(next) ? "declared as a file"
                                                                           : "given a public value");
}

static int weigh(const struct plan *plan, const struct candidate *held, const struct candidate *next,
                 cloche_error *error)
{
        if (next->origin == ORIGIN_NETWORK)
                return weigh_against_network(plan, held, &next->variable, error);
        if (next->origin != ORIGIN_ENTRY || held->origin == ORIGIN_DEFAULT)
                return 1;
        if (held->origin == ORIGIN_ENTRY)
                return weigh_entries(&held->variable, &next->variable, error);
        return weigh_against_fixed(held, next, error);
}

static void add_directory(struct plan *plan, const char *below)
{
        for (const char *end = below; *end;) {
                end = strchrnul(end + 1, '/');
                list_add(&plan->arena, &plan->directories,
                         arena_copy(&plan->arena, (struct bytes){ below, (size_t)(end - below) }));
        }
}

static void collect_directories(struct plan *plan)
{
        const char *start = path_below(plan->working_directory, WORKER_PLACEHOLDER);

        /* All of the fixed ones, also where --override points a variable elsewhere. */
        for (size_t i = 0; i < COUNT(fixed_variables); i++)
                if (fixed_variables[i].kind == VARIABLE_PRIVATE_PATH)
                        add_directory(plan, fixed_variables[i].value);
        list_each (variable, &plan->variables)
                if (variable->kind == VARIABLE_PRIVATE_PATH)
                        add_directory(plan, first_path(plan, variable));
        if (start)
                add_directory(plan, start);
        list_sort_unique(&plan->directories);
}

int resolve_environment(struct plan *plan, cloche_error *error)
{
        struct gathering gathering = { .plan = plan };

        TRY(arena_check(&plan->arena, gather(&gathering, error), error));
        list_sort(&gathering.candidates, compare_candidates);

        for (size_t i = 0; i < gathering.candidates.count;) {
                struct candidate *all = gathering.candidates.items, winner = all[i];

                while (++i < gathering.candidates.count && same(all[i].variable.name, winner.variable.name)) {
                        int later_wins = weigh(plan, &winner, &all[i], error);

                        TRY(later_wins);
                        if (later_wins)
                                winner = all[i];
                }
                list_add(&plan->arena, &plan->variables, winner.variable);
        }
        collect_directories(plan);
        return 0;
}

const struct variable *plan_variable(const struct plan *plan, const char *name)
{
        /* A variable starts with its name. */
        return bsearch(&name, plan->variables.items, plan->variables.count, sizeof(struct variable),
                       compare_strings);
}
