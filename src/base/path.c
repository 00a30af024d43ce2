#include "base/path.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/lookup.h"

const char *path_below(const char *path, const char *directory)
{
        if (same(directory, "/"))
                return same(path, "/") ? "" : *path == '/' ? path : NULL;
        const char *rest = after(path, directory);
        return rest && (!*rest || *rest == '/') ? rest : NULL;
}

static int weight(char c)
{
        return c == '\0' ? 0 : c == '/' ? 1 : (unsigned char)c + 1;
}

int path_compare(const char *a, const char *b)
{
        while (*a && *a == *b)
                a++, b++;
        return weight(*a) - weight(*b);
}

const char *path_name(const char *path)
{
        const char *slash = strrchr(path, '/');

        return slash ? slash + 1 : path;
}

const char *path_parent(struct arena *arena, const char *path)
{
        const char *slash = strrchr(path, '/');

        return slash && slash > path ? arena_copy(arena, (struct bytes){ path, (size_t)(slash - path) })
                                     : "/";
}

const char *path_join(struct arena *arena, const char *directory, const char *name)
{
        name += *name == '/';
        if (!*name)
                return directory;
        char *path = arena_allocate(arena, strlen(directory) + strlen(name) + 2);
        if (!path)
                return "";
        stpcpy(stpcpy(stpcpy(path, directory), same(directory, "/") ? "" : "/"), name);
        return path;
}

const char *path_canonical(struct arena *arena, const char *path)
{
        char canonical[PATH_MAX];

        return looked_up(arena, realpath(path, canonical) != NULL) ? arena_string(arena, canonical) : NULL;
}

static bool is_dots(const char *component, size_t size, size_t dots)
{
        return size == dots && strncmp(component, "..", dots) == 0;
}

int path_absolute(struct arena *arena, const char *folder, const char *path, const char **absolute,
                  cloche_error *error)
{
        char built[PATH_MAX] = "", resolved[PATH_MAX];

        if (*path != '/' && !folder && !(folder = getcwd(resolved, sizeof resolved)))
                return fail_errno(error, "cannot find the working directory");
        const char *rest = *path == '/' ? path : path_join(arena, folder, path);

        for (size_t size, used = 0; *rest; rest += size + (rest[size] == '/')) {
                size = strcspn(rest, "/");
                if (!size || is_dots(rest, size, 1))
                        continue;
                errno = ENAMETOOLONG;
                if (used + size + 2 > sizeof built)
                        return fail_errno(error, "cannot use %s", path);
                built[used++] = '/';
                *(char *)mempcpy(built + used, rest, size) = '\0';
                used += size;
                if (is_dots(rest, size, 2) && looked_up(arena, realpath(built, resolved) != NULL))
                        used = (size_t)(stpcpy(built, same(resolved, "/") ? "" : resolved) - built);
        }
        *absolute = arena_string(arena, *built ? built : "/");
        return arena_check(arena, 0, error);
}

bool path_is_plain(const char *path)
{
        for (size_t size; *path == '/'; path += size + 1) {
                size = strcspn(path + 1, "/");
                if (!size || is_dots(path + 1, size, 1) || is_dots(path + 1, size, 2))
                        return false;
        }
        return !*path;
}
