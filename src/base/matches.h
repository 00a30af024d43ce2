/* Paths whose last name may have wildcards. */
#pragma once

#include <fnmatch.h>

#include "base/lookup.h"
#include "base/path.h"
#include "base/scoped.h"

/* Those that exist, sorted. As in a shell, a wildcard does not match a leading dot. */
static inline string_list path_matches(struct arena *arena, const char *pattern)
{
        const char *name = path_name(pattern);
        string_list paths = { 0 };

        if (!strpbrk(name, "*?[")) {
                if (looked_up(arena, access(pattern, F_OK) == 0))
                        list_add(arena, &paths, pattern);
                return paths;
        }
        const char *folder = path_parent(arena, pattern);
        scoped_dir DIR *listing = opendir(folder);

        for (struct dirent *entry; looked_up(arena, listing) && (entry = next_entry(arena, listing));)
                if (fnmatch(name, entry->d_name, FNM_PERIOD) == 0)
                        list_add(arena, &paths, path_join(arena, folder, entry->d_name));
        list_sort_unique(&paths);
        return paths;
}
