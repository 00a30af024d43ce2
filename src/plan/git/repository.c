#include "plan/git/repository.h"

#include "base/path.h"
#include "base/untrusted.h"

static bool has_entry(struct arena *arena, const char *directory, const char *name)
{
        return look_at(arena, path_join(arena, directory, name), &(struct stat){ 0 });
}

bool git_has_head(struct arena *arena, const char *directory)
{
        return has_entry(arena, directory, "HEAD");
}

bool git_is_repository(struct arena *arena, const char *directory)
{
        return git_has_head(arena, directory) && has_entry(arena, directory, "objects") &&
               has_entry(arena, directory, "refs");
}

const char *locate_from(struct view *view, const char *directory, const char *path)
{
        return path ? view_locate(view, *path == '/' ? path : path_join(view->arena, directory, path)) : NULL;
}

const char *git_worktree_of(struct view *view, const char *directory)
{
        const char *entry = git_pointer(view->arena, path_join(view->arena, directory, "gitdir"), "");

        return entry ? view_locate(view, path_parent(view->arena, entry)) : NULL;
}

/* `git sparse-checkout set` moves the setting from the one file to the other. */
const char *git_configured_checkout(struct view *view, const char *directory, const struct git_config *shared,
                                    const struct git_config *own)
{
        const char *path =
                git_config_value(own, "core", "worktree") ?: git_config_value(shared, "core", "worktree");

        return locate_from(view, directory, path);
}

/* The whole repository behind a .git file, if that repository says that `checkout` is its own. */
static const char *vouching_repository(struct view *view, const char *checkout, const char *directory)
{
        struct arena *arena = view->arena;
        const char *holder = path_parent(arena, directory), *claimed, *repository = directory;

        /* A repository inside the checkout proves nothing, since the worker could have written both ends. */
        if (path_below(directory, checkout))
                return NULL;
        if (same(path_name(holder), "worktrees") && (claimed = git_worktree_of(view, directory))) {
                repository = path_parent(arena, holder);
        } else {
                struct git_config shared = git_config_read(arena, path_join(arena, directory, "config"));
                struct git_config own =
                        git_config_read(arena, path_join(arena, directory, "config.worktree"));

                claimed = git_configured_checkout(view, directory, &shared, &own);
        }
        return claimed && same(claimed, checkout) && git_is_repository(arena, repository) ? repository : NULL;
}

struct git_location git_locate(struct view *view, const char *checkout, const struct stat *entry)
{
        struct arena *arena = view->arena;
        const char *directory = path_join(arena, checkout, ".git");

        if (S_ISDIR(entry->st_mode))
                return (struct git_location){ directory, directory, false };
        directory = view_locate(view, git_pointer(arena, directory, "gitdir: ") ?: directory);
        if (!directory || !git_has_head(arena, directory))
                return (struct git_location){ 0 };

        const char *vouching = vouching_repository(view, checkout, directory);
        const char *common = git_pointer(arena, path_join(arena, directory, "commondir"), "");
        return (struct git_location){ directory, vouching ?: locate_from(view, directory, common) ?: directory, vouching };
}
