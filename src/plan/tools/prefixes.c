/* Recognises installations by their path, where they have no marker file. */
#include "plan/tools/search.h"

#include <fnmatch.h>

#include "base/path.h"

/* As in maven/3.9.6, ruby-3.3.0 or node/20. */
static bool names_a_version(const char *name)
{
        return fnmatch("*[0-9].[0-9]*", name, 0) == 0 || fnmatch("[0-9]*", name, 0) == 0;
}

/* `path`, cut after `names` more components from `end`. NULL if nothing would be cut off. */
static const char *cut_after(struct arena *arena, const char *path, const char *end, int names)
{
        for (; names && *end; names--)
                end = strchrnul(end + 1, '/');
        return *end ? arena_copy(arena, (struct bytes){ path, (size_t)(end - path) }) : NULL;
}

/* asdf, mise and SDKMAN unpack a tool into .../NAME/VERSION. All of that is shown, except the folders to
 * which the user may have added settings. */
static int examine_managed(struct search *search, const char *canonical, cloche_error *error)
{
        static const char *const settings[] = { "etc", "conf", "config", "var" };
        const char *anchor = strstr(canonical, "/installs/") ?: strstr(canonical, "/candidates/");
        const char *root = anchor ? cut_after(search->arena, canonical, anchor, 3) : NULL;

        if (!root || !names_a_version(path_name(root)))
                return 0;
        string_list entries = find_below(search->arena, root, "*");
        list_each (entry, &entries) {
                bool holds_settings = false;

                for (size_t i = 0; i < COUNT(settings); i++)
                        holds_settings |= same(path_name(*entry), settings[i]);
                if (!holds_settings)
                        TRY(show_part(search, (struct grant){ .path = *entry, .within = root }, error));
        }
        return 0;
}

/* A formula finds the others through links in Homebrew's prefix. */
static int examine_homebrew(struct search *search, const char *canonical, cloche_error *error)
{
        const char *cellar = strstr(canonical, "/Cellar/");
        const char *root = cellar ? cut_after(search->arena, canonical, cellar, 0) : "";

        if (!*root || is_shared_prefix(search->arena, root))
                return 0;
        return show_parts(search, root,
                          "Cellar opt bin sbin lib* include share etc/ca-certificates etc/fonts "
                          "etc/openssl@3/cert.pem",
                          error);
}

const char *find_own_prefix(struct arena *arena, const char *canonical, const string_list *libraries)
{
        const char *folder = path_parent(arena, canonical), *root = path_parent(arena, folder);
        bool is_own = names_a_version(path_name(root));

        if (!same(path_name(folder), "bin") && !same(path_name(folder), "sbin"))
                return NULL;
        list_each (library, libraries)
                is_own = is_own || path_below(path_canonical(arena, *library) ?: "", root);
        /* A checkout is a project, and no installation. */
        return is_own && !is_shared_prefix(arena, root) && !find_below(arena, root, ".git").count ? root
                                                                                                  : NULL;
}

static int examine_prefix(struct search *search, const char *canonical, const string_list *libraries,
                          cloche_error *error)
{
        const char *root = find_own_prefix(search->arena, canonical, libraries);

        return root ? show_parts(search, root, "bin sbin lib* include share boot conf/logging", error) : 0;
}

/* A global npm package holds its own dependencies, so it is shown alone. For any other, the outermost
 * node_modules is shown. */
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
        return show_for_tool(search, (struct grant){ .path = package, .within = package }, error);
}

int examine_surroundings(struct search *search, const char *canonical, const string_list *libraries,
                         cloche_error *error)
{
        TRY(examine_npm_package(search, canonical, error));
        /* Without an image, every view shows /usr already. */
        if (path_below(canonical, "/usr"))
                return 0;
        TRY(examine_homebrew(search, canonical, error));
        TRY(examine_managed(search, canonical, error));
        return examine_prefix(search, canonical, libraries, error);
}
