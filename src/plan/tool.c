/* Makes the program and each --tool usable: finds the installation around it, and its interpreter's. */
#include "plan/steps.h"

#include <ctype.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/matches.h"
#include "base/untrusted.h"
#include "base/words.h"
#include "plan/libraries.h"
#include "plan/program.h"

enum {
        MAXIMUM_DEPTH = 8,
        FIRST_LINE_SIZE = 256, /* as much as the kernel reads */
        SHIM_SIZE = 2048,
};

struct search {
        struct planner *planner;
        struct arena *arena;
        string_list roots;        /* those that were examined already */
        string_list interpreters; /* the directories in which `env` is to find them */
        const char *program;      /* canonical: the one that is being examined */
        int depth;
        bool is_program; /* and not a --tool */
};

/* An installation is ROOT/`folders`/PROGRAM. Only the `parts` of ROOT are shown, because a tool's credentials
 * tend to lie beside them. All three are patterns, separated by spaces. */
struct layout {
        const char *folders, *marker, *parts;
        int (*complete)(struct search *search, const char *root, cloche_error *error);
};

static int examine(struct search *search, const char *path, cloche_error *error);

static void set_variable(struct search *search, const char *name, const char *value)
{
        if (value && *value)
                list_add(search->arena, &search->planner->tool_variables,
                         (struct variable){ .name = name, .value = arena_string(search->arena, value) });
}

static string_list expand(struct arena *arena, const char *root, const char *patterns)
{
        string_list words = split_words(arena, patterns, " "), paths = { 0 };

        list_each (word, &words) {
                string_list matches = path_matches(arena, path_join(arena, root, *word));

                list_each (match, &matches)
                        list_add(arena, &paths, *match);
        }
        return paths;
}

static int show(struct search *search, struct grant grant, cloche_error *error)
{
        grant.rank = RANK_TOOL;
        return search->planner->plan->profile->sandboxed ? view_show(&search->planner->view, &grant, error)
                                                         : 0;
}

/* An installation in a workspace is a worker's to change, so a part that leads out of it is left out. */
static int show_parts(struct search *search, const char *root, const char *parts, cloche_error *error)
{
        string_list paths = expand(search->arena, root, parts);
        const char *within = path_canonical(search->arena, root);

        list_each (path, &paths)
                if (within)
                        TRY(show(search, (struct grant){ .path = *path, .within = within, .optional = true },
                                 error));
        return 0;
}

/* Shows a program that another one needs. A file that is none is the worker's to complain about. */
static int examine_needed(struct search *search, const char *spelling, cloche_error *error)
{
        const char *path;

        if (*spelling != '/' || find_program(search->arena, spelling, NULL, &path, NULL) < 0)
                return 0;
        return examine(search, path, error);
}

static int complete_virtual_environment(struct search *search, const char *root, cloche_error *error)
{
        const char *python = path_join(search->arena, root, "bin/python");
        char text[1024];

        TRY(examine_needed(search, python, error));
        /* Where that is a copy and no link, only this tells where its library is. */
        read_start(search->arena, path_join(search->arena, root, "pyvenv.cfg"), text, sizeof text);
        string_list lines = split_words(search->arena, text, "\r\n");
        list_each (line, &lines)
                if (after(*line, "home = "))
                        return examine_needed(
                                search, path_join(search->arena, after(*line, "home = "), "python3"), error);
        return 0;
}

static int complete_pyenv(struct search *search, const char *root, cloche_error *error)
{
        (void)error;
        set_variable(search, "PYENV_ROOT", root);
        set_variable(search, "PYENV_VERSION", getenv("PYENV_VERSION"));
        return 0;
}

/* rbenv, nodenv and their like, in ~/.NAME. Their shims know the root. */
static int complete_like_pyenv(struct search *search, const char *root, cloche_error *error)
{
        const char *name = path_name(root) + (*path_name(root) == '.');
        char *variable = (char *)arena_format(search->arena, "%s_VERSION", name);

        (void)error;
        for (char *letter = variable; *letter; letter++)
                *letter = (char)toupper((unsigned char)*letter);
        if (ends_with(name, "env") && is_variable_name(bytes_of(variable)))
                set_variable(search, variable, getenv(variable));
        return 0;
}

/* Whether a volume or the state holds this part of the worker's home, or lies in it. */
static bool has_volume_for(const cloche_spec *spec, const char *part)
{
        if (spec->state)
                return true;
        list_each (volume, &spec->volumes)
                if (path_below(WORKER_PLACEHOLDER "/home", volume->target) ||
                    path_below(volume->target, part) || path_below(volume->target, SANDBOX_PRIVATE_DIRECTORY))
                        return true;
        return false;
}

/* A worker that cannot download crates builds from the caller's. One that can needs the place for its own. */
static int show_downloaded_crates(struct search *search, const char *root, cloche_error *error)
{
        const struct planner *planner = search->planner;
        string_list paths = expand(search->arena, root, "registry/index registry/cache");
        const char *within = path_canonical(search->arena, root);

        if (!within || planner->plan->host_network || planner->spec->allowed_hosts.count ||
            planner->spec->injections.count ||
            has_volume_for(planner->spec, WORKER_PLACEHOLDER "/home/.cargo"))
                return 0;
        list_each (path, &paths) {
                const char *target = path_join(
                        search->arena, SANDBOX_PRIVATE_DIRECTORY "/home/.cargo/registry", path_name(*path));

                TRY(show(
                        search,
                        (struct grant){ .path = *path, .target = target, .within = within, .optional = true },
                        error));
        }
        return 0;
}

static int complete_rustup(struct search *search, const char *root, cloche_error *error)
{
        const char *home = getenv("RUSTUP_HOME");

        if (!home || !*home)
                home = path_join(search->arena, getenv("HOME") ?: path_parent(search->arena, root),
                                 ".rustup");
        if (*home != '/' || !looked_up(search->arena, access(home, X_OK) == 0))
                return 0;
        set_variable(search, "RUSTUP_HOME", home);
        set_variable(search, "RUSTUP_TOOLCHAIN", getenv("RUSTUP_TOOLCHAIN"));
        TRY(show_parts(search, home, "toolchains update-hashes settings.toml", error));
        return show_downloaded_crates(search, root, error);
}

/* The versions that the caller has chosen for itself: in its shell, and in its home. */
static int pass_on_versions(struct search *search, const char *prefix, cloche_error *error)
{
        const char *chosen = path_join(search->arena, getenv("HOME") ?: "/", ".tool-versions");

        for (char **entry = environ; *entry; entry++) {
                const char *name =
                        after(*entry, prefix)
                                ? arena_copy(search->arena, (struct bytes){ *entry, strcspn(*entry, "=") })
                                : "";

                if (ends_with(name, "_VERSION") && is_variable_name(bytes_of(name)))
                        set_variable(search, name, getenv(name));
        }
        /* A home in a volume has no place for it, but a workspace in the caller's home finds it above. */
        bool fits = !has_volume_for(search->planner->spec, WORKER_PLACEHOLDER "/home/.tool-versions");
        return show(search,
                    (struct grant){ .path = chosen,
                                    .target = fits ? SANDBOX_HOME "/.tool-versions" : NULL,
                                    .optional = true },
                    error);
}

/* Only the table of tools, since others set variables, which may be secret. */
static void pass_on_mises_tools(struct search *search)
{
        static const char copy[] = SANDBOX_PRIVATE_DIRECTORY "/mise.toml";
        const char *folder =
                getenv("XDG_CONFIG_HOME") ?: path_join(search->arena, getenv("HOME") ?: "/", ".config");
        const char *config = path_join(search->arena, folder, "mise/config.toml"), *tools = "";
        char text[16 * 1024];
        bool in_tools = false;

        if (!read_start(search->arena, config, text, sizeof text))
                return;
        string_list lines = split_words(search->arena, text, "\r\n");
        list_each (line, &lines) {
                const char *start = *line + strspn(*line, " \t");

                in_tools = *start == '[' ? after(start, "[tools]") || after(start, "[tools.") : in_tools;
                if (in_tools && *start != '#')
                        tools = arena_format(search->arena, "%s%s\n", tools, start);
        }
        view_place(&search->planner->view,
                   (struct rule){ .kind = RULE_FILE, .source = tools, .target = copy }, RANK_TOOL);
        set_variable(search, "MISE_GLOBAL_CONFIG_FILE",
                     search->planner->plan->profile->sandboxed ? copy : config);
}

/* mise took over asdf's folders, but its shims are links to itself and not scripts. */
static int complete_asdf_or_mise(struct search *search, const char *root, cloche_error *error)
{
        const struct plan *plan = search->planner->plan;

        if (!same(path_name(search->program), "mise")) {
                set_variable(search, "ASDF_DATA_DIR", root);
                return pass_on_versions(search, "ASDF_", error);
        }
        set_variable(search, "MISE_DATA_DIR", root);
        /* What the workspace's settings make it run stays in the sandbox. */
        if (plan->profile->sandboxed)
                set_variable(search, "MISE_TRUSTED_CONFIG_PATHS", plan->workspace);
        pass_on_mises_tools(search);
        return pass_on_versions(search, "MISE_", error);
}

/* The first that fits is taken. */
static const struct layout layouts[] = {
        { "bin", "pyvenv.cfg", "bin lib lib64 include share pyvenv.cfg", complete_virtual_environment },
        { "bin condabin", "conda-meta",
          "bin sbin condabin lib* include share ssl etc/fonts conda-meta *-conda*", NULL },
        { "shims bin libexec", "shims/.pyenv-shim libexec/pyenv shims/python*",
          "shims bin libexec plugins pyenv.d versions version", complete_pyenv },
        { "shims", "versions", "shims bin libexec plugins *env.d versions version", complete_like_pyenv },
        { "shims", "installs", "shims bin lib libexec plugins installs version.txt", complete_asdf_or_mise },
        { "bin", "bin/rustup", "bin", complete_rustup },
        /* Python, Node, Java and Go as their version managers and their own archives lay them out. */
        { "bin", "lib/python3*", "bin lib lib64 include share", NULL },
        { "bin", "lib/node_modules/npm include/node", "bin lib include share", NULL },
        { "bin", "lib/modules", "bin lib conf include jmods release", NULL },
        { "bin", "pkg/tool", "bin lib pkg src VERSION go.env", NULL },
};

/* Where many programs and the user's own files live side by side. */
static bool is_shared(struct arena *arena, const char *root)
{
        const char *home = path_canonical(arena, getenv("HOME") ?: "/");

        return (home && path_below(home, root)) || same(path_name(root), ".local") || same(root, "/root") ||
               same(root, "/tmp") || same(path_parent(arena, root), "/home");
}

static int examine_root(struct search *search, const char *program, cloche_error *error)
{
        struct arena *arena = search->arena;
        const char *folder = path_parent(arena, program), *root = path_parent(arena, folder);

        if (list_has(&search->roots, folder))
                return 0;
        list_add(arena, &search->roots, folder);
        /* Every view has these. */
        if (same(root, "/") || same(root, "/usr") || same(root, "/usr/local"))
                return 0;
        for (const struct layout *layout = layouts; layout < layouts + COUNT(layouts); layout++) {
                string_list folders = split_words(arena, layout->folders, " ");

                if (!list_has(&folders, path_name(folder)) || !expand(arena, root, layout->marker).count)
                        continue;
                if (is_shared(arena, path_canonical(arena, root) ?: "/"))
                        return 0;
                TRY(show_parts(search, root, layout->parts, error));
                return layout->complete ? layout->complete(search, root, error) : 0;
        }
        return 0;
}

/* As in maven/3.9.6, ruby-3.3.0 or node/20. */
static bool names_a_version(const char *name)
{
        return fnmatch("*[0-9].[0-9]*", name, 0) == 0 || fnmatch("[0-9]*", name, 0) == 0;
}

/* `path` up to the end of so many names after `end`, or NULL if nothing follows them. */
static const char *cut_after(struct arena *arena, const char *path, const char *end, int names)
{
        for (; names && *end; names--)
                end = strchrnul(end + 1, '/');
        return *end ? arena_copy(arena, (struct bytes){ path, (size_t)(end - path) }) : NULL;
}

/* asdf, mise and SDKMAN unpack whatever a tool's makers ship into .../NAME/VERSION. All of it is the tool's,
 * but the user's settings may have been added. */
static int examine_managed(struct search *search, const char *canonical, cloche_error *error)
{
        static const char *const settings[] = { "etc", "conf", "config", "var" };
        const char *anchor = strstr(canonical, "/installs/") ?: strstr(canonical, "/candidates/");
        const char *root = anchor ? cut_after(search->arena, canonical, anchor, 3) : NULL;

        if (!root || !names_a_version(path_name(root)))
                return 0;
        string_list entries = expand(search->arena, root, "*");
        list_each (entry, &entries) {
                bool holds_settings = false;

                for (size_t i = 0; i < COUNT(settings); i++)
                        holds_settings |= same(path_name(*entry), settings[i]);
                if (!holds_settings)
                        TRY(show(search, (struct grant){ .path = *entry, .within = root, .optional = true },
                                 error));
        }
        return 0;
}

/* A formula finds the others through links in Homebrew's prefix. */
static int examine_homebrew(struct search *search, const char *canonical, cloche_error *error)
{
        const char *cellar = strstr(canonical, "/Cellar/");
        const char *root = cellar ? cut_after(search->arena, canonical, cellar, 0) : "";

        if (!*root || is_shared(search->arena, root))
                return 0;
        return show_parts(search, root,
                          "Cellar opt bin sbin lib* include share etc/ca-certificates etc/fonts "
                          "etc/openssl@3/cert.pem",
                          error);
}

/* A prefix of no known kind counts as the program's own if it is named after a version, or if the program is
 * linked against a library there. A checkout is a project, and no installation. */
static int examine_prefix(struct search *search, const char *canonical, const string_list *libraries,
                          cloche_error *error)
{
        struct arena *arena = search->arena;
        const char *folder = path_parent(arena, canonical), *root = path_parent(arena, folder);
        bool is_own = names_a_version(path_name(root));

        if (!same(path_name(folder), "bin") && !same(path_name(folder), "sbin"))
                return 0;
        list_each (library, libraries)
                is_own = is_own || path_below(path_canonical(arena, *library) ?: "", root);
        if (!is_own || is_shared(arena, root) || expand(arena, root, ".git").count)
                return 0;
        return show_parts(search, root, "bin sbin lib* include share boot conf/logging", error);
}

static int examine_libraries(struct search *search, const char *canonical, cloche_error *error)
{
        string_list libraries = own_libraries(search->arena, canonical);

        list_each (library, &libraries)
                TRY(show(search, (struct grant){ .path = *library, .optional = true }, error));
        TRY(examine_homebrew(search, canonical, error));
        TRY(examine_managed(search, canonical, error));
        return examine_prefix(search, canonical, &libraries, error);
}

/* A global package holds what it depends on. Anywhere else that is spread over the outermost node_modules. */
static int examine_npm_package(struct search *search, const char *canonical, cloche_error *error)
{
        const char *modules = strstr(canonical, "/node_modules/"),
                   *global = strstr(canonical, "/lib/node_modules/");

        if (!modules)
                return 0;
        const char *end = modules + strlen("/node_modules");
        if (global && global < modules)
                for (int names = end[1] == '@' ? 2 : 1; names && *end; names--)
                        end = strchrnul(end + 1, '/');

        const char *package =
                arena_copy(search->arena, (struct bytes){ canonical, (size_t)(end - canonical) });
        return show(search, (struct grant){ .path = package, .within = package }, error);
}

/* What editors on Windows do to a #! line. The kernel's own answer would point to another cause. */
static void reject_program(struct search *search, cloche_error_kind kind, const char *cause)
{
        struct planner *planner = search->planner;

        if (!search->is_program || search->depth > 1)
                return;
        error_set(&planner->plan->program_error, 0, "cannot run %s: %s", planner->plan->program, cause);
        error_classify(&planner->plan->program_error, kind);
}

/* For a program that a script starts by its path, or by a name that the worker must then find too. */
static int examine_named(struct search *search, const char *name, cloche_error *error)
{
        const char *path;

        if (strchr(name, '/'))
                return examine_needed(search, name, error);
        if (find_program(search->arena, name, NULL, &path, NULL) < 0)
                return 0;
        list_add(search->arena, &search->interpreters, path_parent(search->arena, path));
        return examine(search, path, error);
}

/* A version manager's shim ends in `exec MANAGER ...`, and the manager may be installed elsewhere. */
static int examine_shim(struct search *search, const char *script, cloche_error *error)
{
        char text[SHIM_SIZE];

        if (!ends_with(path_parent(search->arena, script), "/shims"))
                return 0;
        read_start(search->arena, script, text, sizeof text);
        string_list words = split_words(search->arena, strstr(text, "\nexec ") ?: "", " \n\"'");
        return words.count > 1 ? examine_named(search, words.items[1], error) : 0;
}

static int examine_interpreter(struct search *search, const char *script, cloche_error *error)
{
        char line[FIRST_LINE_SIZE];

        read_start(search->arena, script, line, sizeof line);
        if (after(line, "\xef\xbb\xbf#!"))
                reject_program(search, CLOCHE_ERROR_NOT_EXECUTABLE,
                               "a byte order mark stands before its #! line; save it without one");
        if (!after(line, "#!"))
                return 0;
        line[strcspn(line, "\n")] = '\0';
        string_list words = split_words(search->arena, line + strlen("#!"), " \t");
        if (!words.count)
                return 0;
        bool uses_env = same(path_name(words.items[0]), "env");
        if (ends_with(words.items[uses_env && words.count > 1], "\r"))
                reject_program(search, CLOCHE_ERROR_NOT_FOUND,
                               "its #! line ends in a carriage return; save it with LF line endings");
        TRY(examine_needed(search, words.items[0], error));

        for (size_t i = 1; i < words.count && uses_env; i++)
                if (*words.items[i] != '-' && !strchr(words.items[i], '='))
                        return examine_named(search, words.items[i], error);
        return 0;
}

/* Each link on the way may lie in an installation of its own: pipx's leads through a virtual environment to
 * its base. */
static int examine_roots(struct search *search, const char *path, cloche_error *error)
{
        char text[PATH_MAX];

        for (int links = 0; links < MAXIMUM_DEPTH; links++) {
                TRY(examine_root(search, path, error));
                ssize_t size = readlink(path, text, sizeof text - 1);
                if (!looked_up(search->arena, size >= 0))
                        break;
                text[size] = '\0';
                TRY(path_absolute(search->arena, path_parent(search->arena, path), text, &path, error));
        }
        return 0;
}

static int examine(struct search *search, const char *path, cloche_error *error)
{
        const char *canonical = path_canonical(search->arena, path);

        if (!canonical)
                return fail_errno(error, "cannot show %s", path);
        /* An image has its own interpreters, and the host's would lack their libraries there. */
        bool is_left_to_image =
                search->planner->spec->image && search->depth && path_below(canonical, "/usr");
        if (search->depth >= MAXIMUM_DEPTH || is_left_to_image)
                return 0;
        search->depth++;
        search->program = canonical;
        TRY(show(search, (struct grant){ .path = path }, error));
        TRY(examine_roots(search, path, error));
        TRY(examine_root(search, canonical, error));
        TRY(examine_npm_package(search, canonical, error));
        if (!path_below(canonical, "/usr"))
                TRY(examine_libraries(search, canonical, error));
        TRY(examine_shim(search, canonical, error));
        /* A distribution's rustup keeps its toolchains in the home directory too. */
        if (same(canonical, "/usr/bin/rustup"))
                TRY(complete_rustup(search, path_join(search->arena, getenv("HOME") ?: "/", ".cargo"),
                                    error));
        TRY(examine_interpreter(search, canonical, error));
        search->depth--;
        return 0;
}

static int add_tool(struct search *search, const char *path, cloche_error *error)
{
        list_add(search->arena, &search->planner->search_path, path_parent(search->arena, path));
        return examine(search, path, error);
}

int resolve_tools(struct planner *planner, cloche_error *error)
{
        struct search search = { .planner = planner, .arena = planner->arena, .is_program = true };

        if (planner->plan->program && !planner->plan->program_error.status && !planner->spec->image)
                TRY(add_tool(&search, planner->plan->program, error));
        search.is_program = false;
        list_each (name, &planner->spec->tools) {
                cloche_error missing;
                const char *path;

                if (find_program(planner->arena, *name, NULL, &path, &missing) < 0)
                        return fail(error, "--tool: %s", missing.message);
                TRY(add_tool(&search, path, error));
        }
        list_each (directory, &search.interpreters)
                list_add(planner->arena, &planner->search_path, *directory);
        return 0;
}
