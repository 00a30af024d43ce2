#include "plan/view/mask_names.h"

#include <fnmatch.h>

#include "base/path.h"
#include "base/scoped.h"
#include "base/span.h"
#include "plan/survey/survey.h"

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

bool glob_part_matches(const char *pattern, const char *name)
{
        return fnmatch(pattern, name, 0) == 0 || same(pattern, name);
}

/* ** stands for any depth. */
static bool rest_matches(struct arena *arena, const char *glob, const char *path)
{
        glob += strspn(glob, "/");
        path += strspn(path, "/");

        const char *glob_end = strchrnul(glob, '/'), *path_end = strchrnul(path, '/');
        const char *pattern = arena_copy(arena, between(glob, glob_end));
        if (same(pattern, "**"))
                return rest_matches(arena, glob_end, path) || (*path && rest_matches(arena, glob, path_end));
        if (!*glob || !*path)
                return !*glob && !*path;
        return glob_part_matches(pattern, arena_copy(arena, between(path, path_end))) &&
               rest_matches(arena, glob_end, path_end);
}

bool glob_matches(const struct glob *glob, const char *path)
{
        scoped(arena_release) struct arena arena = { 0 };
        const char *below = path_below(path, glob->folder);

        return below && (rest_matches(&arena, glob->pattern, below) || arena.exhausted);
}
