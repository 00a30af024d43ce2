#include "plan/view/mask_names.h"

#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/scoped.h"
#include "base/span.h"
#include "plan/survey/survey.h"

static const char *const backup_patterns[] = { BACKUPS };

bool matches_one_of(const char *name, const char *const *patterns)
{
        while (*patterns && !name_matches(*patterns, name))
                patterns++;
        return *patterns;
}

bool may_hold_secrets(const char *name)
{
        return matches_any(name, MASKED_IF_SECRET, FILTERED) && !matches_any(name, TEMPLATES);
}

static bool doubles_dot(const char *pattern, const char *name)
{
        return *pattern == '.' && *name == '.';
}

string_list backups_of(struct arena *arena, const char *path)
{
        const char *name = path_name(path);
        string_list backups = { 0 };

        for (size_t i = 0; i < COUNT(backup_patterns); i++) {
                const char *pattern = backup_patterns[i], *star = strchr(pattern, '*');

                if (!doubles_dot(pattern, name) && strlen(pattern) - 1 + strlen(name) <= NAME_MAX)
                        list_add(arena, &backups,
                                 arena_format(arena, "%.*s%.*s%s%s", (int)(name - path), path,
                                              (int)(star - pattern), pattern, name, star + 1));
        }
        return backups;
}

string_list originals_of_backup(struct arena *arena, const char *path)
{
        const char *name = path_name(path);
        string_list originals = { 0 };

        for (size_t i = 0; i < COUNT(backup_patterns); i++) {
                const char *pattern = backup_patterns[i];

                if (!name_matches(pattern, name) || strlen(name) < strlen(pattern))
                        continue;
                const char *original = name + strcspn(pattern, "*");
                const size_t size = strlen(name) - (strlen(pattern) - 1);

                if (!doubles_dot(pattern, original))
                        list_add(arena, &originals,
                                 arena_format(arena, "%.*s%.*s", (int)(name - path), path, (int)size,
                                              original));
        }
        return originals;
}

bool glob_part_matches(const char *pattern, const char *name)
{
        return fnmatch(pattern, name, 0) == 0 || same(pattern, name);
}

/* ** stands for any depth. With `goes_on`, more names may follow the path. */
static bool rest_matches(struct arena *arena, const char *glob, const char *path, bool goes_on)
{
        glob += strspn(glob, "/");
        path += strspn(path, "/");

        const char *glob_end = strchrnul(glob, '/'), *path_end = strchrnul(path, '/');
        const char *pattern = arena_copy(arena, between(glob, glob_end));
        if (same(pattern, "**"))
                return goes_on || rest_matches(arena, glob_end, path, false) ||
                       (*path && rest_matches(arena, glob, path_end, false));
        if (!*glob || !*path)
                return goes_on || (!*glob && !*path);
        return glob_part_matches(pattern, arena_copy(arena, between(path, path_end))) &&
               rest_matches(arena, glob_end, path_end, goes_on);
}

const char *glob_match_in(struct arena *arena, const struct glob *glob, const char *path)
{
        const char *outermost = NULL;

        for (const char *below; (below = path_below(path, glob->folder)) && *below;
             path = path_parent(arena, path))
                if (rest_matches(arena, glob->pattern, below, false))
                        outermost = path;
        return outermost;
}

bool glob_reaches_into(struct arena *arena, const struct glob *glob, const char *folder)
{
        const char *below = path_below(folder, glob->folder);

        return below ? rest_matches(arena, glob->pattern, below, true)
                     : path_below(glob->folder, folder) != NULL;
}
