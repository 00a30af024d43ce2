/* Recognises kinds of installation by their files, and shows what each kind needs. */
#include "plan/tools/search.h"

#include <ctype.h>

#include "base/path.h"
#include "base/untrusted.h"
#include "base/words.h"

/* An installation has its program at ROOT/`folders`/PROGRAM, and is recognised by a `marker` in ROOT. Only
 * the `parts` of ROOT are shown, because a tool's credentials tend to lie beside them. Each of the three
 * is a list of patterns, separated by spaces. */
struct layout {
        const char *folders, *marker, *parts;
        int (*complete)(struct search *search, const char *root, cloche_error *error);
};

static int complete_virtual_environment(struct search *search, const char *root, cloche_error *error)
{
        const char *python = path_join(search->arena, root, "bin/python");
        char text[1024];

        (void)error;
        list_add(search->arena, &search->needed, python);
        /* If bin/python is a copy and not a link, only pyvenv.cfg tells where the base installation is. */
        read_start(search->arena, path_join(search->arena, root, "pyvenv.cfg"), text, sizeof text);
        string_list lines = split_words(search->arena, text, "\r\n");
        list_each (line, &lines) {
                const char *home = after(*line, "home = ");

                if (home)
                        list_add(search->arena, &search->bases, path_join(search->arena, home, "python3"));
        }
        return 0;
}

static int complete_pyenv(struct search *search, const char *root, cloche_error *error)
{
        (void)error;
        set_tool_variable(search, "PYENV_ROOT", root);
        set_tool_variable(search, "PYENV_VERSION", getenv("PYENV_VERSION"));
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
                set_tool_variable(search, variable, getenv(variable));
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

/* A worker without a network builds from the crates that the caller has downloaded. A worker with one
 * needs that folder writable for its own downloads, so it is not shown the caller's. */
static int show_downloaded_crates(struct search *search, const char *root, cloche_error *error)
{
        const struct planner *planner = search->planner;
        string_list paths = find_below(search->arena, root, "registry/index registry/cache");
        const char *within = locate_root(search, root);

        if (!within || planner->plan->host_network || planner->spec->allowed_hosts.count ||
            planner->spec->injections.count ||
            has_volume_for(planner->spec, WORKER_PLACEHOLDER "/home/.cargo"))
                return 0;
        list_each (path, &paths) {
                const char *target = path_join(
                        search->arena, SANDBOX_PRIVATE_DIRECTORY "/home/.cargo/registry", path_name(*path));

                TRY(show_part(search, (struct grant){ .path = *path, .target = target, .within = within },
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
        set_tool_variable(search, "RUSTUP_HOME", home);
        set_tool_variable(search, "RUSTUP_TOOLCHAIN", getenv("RUSTUP_TOOLCHAIN"));
        TRY(show_parts(search, home, "toolchains update-hashes settings.toml", error));
        return show_downloaded_crates(search, root, error);
}

/* Passes on the tool versions that the caller has chosen, in variables and in ~/.tool-versions. */
static int pass_on_versions(struct search *search, const char *prefix, cloche_error *error)
{
        const char *chosen = path_join(search->arena, getenv("HOME") ?: "/", ".tool-versions");

        for (char **entry = environ; *entry; entry++) {
                const char *name =
                        after(*entry, prefix)
                                ? arena_copy(search->arena, (struct bytes){ *entry, strcspn(*entry, "=") })
                                : "";

                if (ends_with(name, "_VERSION") && is_variable_name(bytes_of(name)))
                        set_tool_variable(search, name, getenv(name));
        }
        /* If the worker's home is a volume, the file is shown at the caller's path instead. The tool still
         * finds it there when the workspace lies in the caller's home. */
        bool fits = !has_volume_for(search->planner->spec, WORKER_PLACEHOLDER "/home/.tool-versions");
        return show_for_tool(search,
                             (struct grant){ .path = chosen,
                                             .target = fits ? SANDBOX_HOME "/.tool-versions" : NULL,
                                             .optional = true },
                             error);
}

/* Copies only the [tools] table of mise's config. Other tables set variables, which may be secret. */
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
        set_tool_variable(search, "MISE_GLOBAL_CONFIG_FILE",
                          search->planner->plan->profile->sandboxed ? copy : config);
}

/* mise took over asdf's folders, but its shims are links to itself and not scripts. */
static int complete_asdf_or_mise(struct search *search, const char *root, cloche_error *error)
{
        const struct plan *plan = search->planner->plan;

        if (!same(path_name(search->program), "mise")) {
                set_tool_variable(search, "ASDF_DATA_DIR", root);
                return pass_on_versions(search, "ASDF_", error);
        }
        set_tool_variable(search, "MISE_DATA_DIR", root);
        /* The workspace's settings can be trusted here, because whatever they run stays in the sandbox. */
        if (plan->profile->sandboxed)
                set_tool_variable(search, "MISE_TRUSTED_CONFIG_PATHS", plan->workspace);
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

/* That of the installation which has its programs in `folder`, or NULL. */
static const struct layout *find_layout(struct arena *arena, const char *folder)
{
        const char *root = path_parent(arena, folder);

        /* Every view shows these folders already. */
        if (same(root, "/") || same(root, "/usr") || same(root, "/usr/local"))
                return NULL;
        for (const struct layout *layout = layouts; layout < layouts + COUNT(layouts); layout++) {
                string_list folders = split_words(arena, layout->folders, " ");

                if (list_has(&folders, path_name(folder)) && find_below(arena, root, layout->marker).count)
                        return is_shared_prefix(arena, path_canonical(arena, root) ?: "/") ? NULL : layout;
        }
        return NULL;
}

bool is_in_installation(struct arena *arena, const char *program)
{
        return find_layout(arena, path_parent(arena, program));
}

int examine_root(struct search *search, const char *program, cloche_error *error)
{
        struct arena *arena = search->arena;
        const char *folder = path_parent(arena, program), *root = path_parent(arena, folder);

        /* A distribution's rustup keeps its toolchains in the home directory too. */
        if (same(program, "/usr/bin/rustup"))
                return complete_rustup(search, path_join(arena, getenv("HOME") ?: "/", ".cargo"), error);
        if (list_has(&search->roots, folder))
                return 0;
        list_add(arena, &search->roots, folder);

        const struct layout *layout = find_layout(arena, folder);
        if (!layout)
                return 0;
        TRY(show_parts(search, root, layout->parts, error));
        return layout->complete ? layout->complete(search, root, error) : 0;
}
