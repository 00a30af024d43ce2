#include "lookout/repositories.h"

#include "base/path.h"
#include "plan/git/repository.h"

/* A submodule's name may have slashes, so its repository may lie at any depth below `modules`. */
enum repository_part repository_part_at(struct sentry *sentry, const char *folder)
{
        struct arena *round = &sentry->round;

        if (same(folder, "/") || round->exhausted)
                return PART_NONE;

        const enum repository_part outer = repository_part_at(sentry, path_parent(round, folder));
        const char *name = path_name(folder);

        if (outer == PART_TOP && (same(name, "modules") || same(name, "worktrees")))
                return PART_NESTING;
        if (outer == PART_TOP)
                return same(name, "logs") ? PART_LOGS : PART_NONE;

        const bool may_be_top = outer == PART_NESTING ||
                                json_object_get(sentry->file_positions, path_join(round, folder, "config"));
        return same(name, ".git") || (may_be_top && git_has_head(round, folder)) ? PART_TOP : outer;
}
