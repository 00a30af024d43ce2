/* What is known about the host's paths, whichever launch names them. */
#include <fnmatch.h>

#include "base/path.h"
#include "explain/inquiry.h"

bool matches_any(const char *text, const char *const *patterns)
{
        while (*patterns && fnmatch(*patterns, text, 0) != 0)
                patterns++;
        return *patterns;
}

bool is_routine_probe(const char *path)
{
        static const char *const probes[] = {
                "/sys/fs/*",
                "/sys/kernel/*",
                "/sys/devices/system/*",
                "/dev/log",
                "*/run/nscd/*",
                "*/run/systemd/*",
                "*/run/udev/*",
                "*/run/utmp",
                "/var/cache/fontconfig*",
                "/var/cache/ldconfig*",
                "/var/cache/man/*",
                "/var/lib/sss/*",
                "/tmp/hsperfdata_*",
                "*/__pycache__",
                "*/__pycache__/*",
                "/.dockerenv",
                "/run/.containerenv",
                NULL,
        };

        return matches_any(path, probes);
}

/* What follows the home's path, such as "/.cache", or NULL. */
static const char *in_home(const struct inquiry *inquiry, const char *path)
{
        return inquiry->home && !same(inquiry->home, "/") ? path_below(path, inquiry->home) : NULL;
}

bool is_too_broad(const struct inquiry *inquiry, const char *path)
{
        static const char *const of_system[] = {
                "/",          "/dev", "/etc",       "/home",    "/media",   "/mnt",     "/opt",
                "/root",      "/run", "/run/user",  "/srv",     "/sys",     "/tmp",     "/usr",
                "/usr/local", "/var", "/var/cache", "/var/lib", "/var/run", "/var/tmp", NULL,
        };
        static const char *const of_home[] = { "/.cache",       "/.config",      "/.local",
                                               "/.local/share", "/.local/state", NULL };
        const char *below_home = in_home(inquiry, path),
                   *below_users = path_below(path, "/home") ?: path_below(path, "/run/user");
        bool is_a_users = below_users && *below_users && !strchr(below_users + 1, '/');
        bool holds_home = inquiry->home && path_below(inquiry->home, path);

        return is_a_users || holds_home || matches_any(path, of_system) ||
               (below_home && matches_any(below_home, of_home));
}

bool is_obeyed_on_host(const struct inquiry *inquiry, const char *path)
{
        static const char *const of_system[] = { "/etc/*",        "/usr/*",       "/opt/*",
                                                 "/boot*",        "/var/spool/*", "/var/lib/dpkg*",
                                                 "/var/lib/rpm*", "*/.git/*",     NULL };
        static const char *const of_home[] = { "/.*", "/bin", "/bin/*", NULL };
        const char *below_home = in_home(inquiry, path), *workspace = inquiry->plan->workspace;

        /* A workspace may lie in any of those places. */
        if (workspace && path_below(path, workspace) && !is_too_broad(inquiry, workspace))
                return strstr(path, "/.git/");
        return matches_any(path, of_system) ||
               (below_home && matches_any(below_home, of_home) && !after(below_home, "/.cache/"));
}

const char *package_folder(struct arena *arena, const char *path)
{
        static const char *const folders[] = { "/node_modules",   "/site-packages",   "/dist-packages",
                                               "/.m2/repository", "/.cargo/registry", "/go/pkg/mod",
                                               "/var/lib/dpkg",   "/var/lib/rpm" };

        for (size_t i = 0; i < COUNT(folders); i++) {
                const char *found = strstr(path, folders[i]),
                           *end = found ? found + strlen(folders[i]) : NULL;

                if (end && (!*end || *end == '/'))
                        return arena_copy(arena, (struct bytes){ path, (size_t)(end - path) });
        }
        return NULL;
}

bool is_manifest(const char *name)
{
        static const char *const manifests[] = { "Cargo.toml", "package.json",   "pom.xml",
                                                 "go.mod",     "pyproject.toml", "CMakeLists.txt",
                                                 "Makefile",   "__init__.py",    NULL };

        return matches_any(name, manifests);
}
