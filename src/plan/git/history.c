/* A mask cannot hide what git has stored, so one over tracked content hides the repository too. */
#include <fnmatch.h>
#include <limits.h>

#include "base/path.h"
#include "base/untrusted.h"
#include "plan/git/index.h"
#include "plan/git/repository.h"
#include "plan/view/view.h"
#include "plan/view/watching.h"

/* For a submodule, returns the superproject's .git, which git could not use with a part of it hidden. */
static const char *outermost_repository(struct arena *arena, const char *repository)
{
        const char *holder = strstr(repository, "/.git/");

        return holder ? arena_copy(arena, (struct bytes){ repository,
                                                          (size_t)(holder - repository) + strlen("/.git") })
                      : repository;
}

static bool is_granted_for_writing(const struct view *view, const char *entry, const char *repository)
{
        list_each (grant, &view->placements) {
                const struct rule *rule = &grant->rule;

                if (rule->kind != RULE_SHOW || !rule->writable)
                        continue;
                bool is_writable_only_for_stage =
                        grant->rank == RANK_REPOSITORY && view_is_staged(view, rule->source);
                bool names_repository = same(rule->source, entry) || path_below(rule->source, repository);
                if (names_repository && !is_writable_only_for_stage)
                        return true;
        }
        return false;
}

static int hide_repository(struct planner *planner, struct git_index *index, const char *masked,
                           cloche_error *error)
{
        struct view *view = &planner->view;
        const char *entry = path_join(view->arena, index->checkout, ".git");
        const char *repository = outermost_repository(view->arena, index->repository);

        index->is_settled = true;
        /* A worker may have written the .git file, and must not get any directory it likes masked. */
        if (!git_is_repository(view->arena, index->repository))
                return 0;
        if (is_granted_for_writing(view, entry, repository))
                return fail(error,
                            "cannot mask %s while %s is writable: git %s, so the worker could read it in the "
                            "history and a commit would delete it; leave out the mask or the grant",
                            masked, entry, index->unreadable ? "may track it" : "tracks it");
        if (view_grants(view, entry, RANK_READ) || view_grants(view, repository, RANK_READ) ||
            view_grants(view, index->repository, RANK_READ))
                return 0;
        view_cover(view, repository, COVER_MASK, NULL);
        if (!same(repository, index->repository))
                view_cover(view, index->repository, COVER_MASK, NULL);
        if (planner->plan->workspace && path_below(index->checkout, planner->plan->workspace))
                planner->plan->git_hidden_for = arena_string(planner->arena, masked);
        return 0;
}

/* Every checkout above counts: a worker could have put an empty one nearer to the path. */
static int hide_history(struct planner *planner, const char *masked, cloche_error *error)
{
        for (struct git_index *index = git_index_above(planner, masked); index;
             index = git_index_above(planner, index->checkout))
                if (index->repository && !index->is_settled && !path_below(masked, index->repository) &&
                    (index->unreadable || git_index_lists(planner->arena, index, masked)))
                        TRY(hide_repository(planner, index, masked, error));
        return 0;
}

/* The files that a task hides from its implementation may be in the history too. Most share a folder, which
 * is searched for a checkout only once. */
static int hide_history_of_hidden(struct planner *planner, cloche_error *error)
{
        const char *unversioned = NULL; /* a folder that is no checkout and lies in none */

        list_each (spelled, &planner->spec->hidden) {
                const char *path = view_locate_absent(&planner->view, *spelled);
                const char *folder = path_parent(planner->arena, path);

                if (unversioned && path_below(unversioned, folder))
                        continue;
                if (git_index_above(planner, path))
                        TRY(hide_history(planner, path, error));
                else if (!same(path, "/"))
                        unversioned = folder;
        }
        return 0;
}

int guard_masked_history(struct planner *planner, cloche_error *error)
{
        struct view *view = &planner->view;

        if (!planner->plan->profile->shows_git)
                return 0;
        for (size_t i = planner->git.first_mask, count = view->covers.count; i < count; i++)
                if (view->covers.items[i].kind == COVER_MASK)
                        TRY(hide_history(planner, view->covers.items[i].path, error));
        return planner->spec->is_role ? hide_history_of_hidden(planner, error) : 0;
}

static const char *next_part(const char *path)
{
        path = strchrnul(path, '/');
        return path + strspn(path, "/");
}

static bool first_part_matches(const char *pattern, const char *path)
{
        char name[NAME_MAX + 1] = "";
        size_t size = strcspn(path, "/");

        if (size > NAME_MAX)
                return false;
        memcpy(name, path, size);
        return fnmatch(pattern, name, 0) == 0 || same(pattern, name);
}

/* Whether a glob's parts match this relative path or a folder on its way. A path that ends with a slash is a
 * folder that a sparse index does not spell out, and so may hold anything. */
static bool glob_reaches(const string_list *parts, const char *path)
{
        const bool may_go_on = !*path || ends_with(path, "/");
        const char *retry = NULL; /* where the latest ** ends so far */

        for (size_t part = 0, after_stars = 0; part < parts->count;) {
                if (same(parts->items[part], "**")) {
                        after_stars = ++part;
                        retry = path;
                } else if (!*path) {
                        return may_go_on;
                } else if (first_part_matches(parts->items[part], path)) {
                        part++;
                        path = next_part(path);
                } else if (retry) {
                        part = after_stars;
                        path = retry = next_part(retry);
                } else {
                        return false;
                }
        }
        return true;
}

/* `folder` is where the glob starts: canonical, and with a slash at its end. */
static bool lists_a_match(struct arena *arena, struct git_index *index, const char *folder, const char *glob)
{
        const git_entry_list entries = git_index_entries(index);
        string_list parts = { 0 };

        for (glob += strspn(glob, "/"); *glob; glob = next_part(glob))
                list_add(arena, &parts, arena_copy(arena, (struct bytes){ glob, strcspn(glob, "/") }));
        list_each (entry, &entries) {
                const char *path = path_join(arena, index->checkout, entry->name),
                           *below = after(path, folder);

                if (below ? glob_reaches(&parts, below) : ends_with(path, "/") && after(folder, path))
                        return true;
        }
        return index->unreadable;
}

static int hide_matched_history(struct planner *planner, const struct mask *mask, cloche_error *error)
{
        struct arena *arena = planner->arena;
        const char *folder = view_locate_absent(&planner->view, mask->folder);
        const char *prefix = same(folder, "/") ? folder : arena_format(arena, "%s/", folder);

        list_each (checkout, &planner->git.checkouts)
                git_index_above(planner, path_join(arena, *checkout, ".git"));
        for (const char *path = path_join(arena, folder, "*"); path;) {
                const struct git_index *above = git_index_above(planner, path);

                path = above ? above->checkout : NULL;
        }
        /* Now every index that could list a match is open. */
        list_each (opened, &planner->git.indexes) {
                struct git_index *index = *opened;
                bool overlaps = path_below(folder, index->checkout) || path_below(index->checkout, folder);

                if (overlaps && index->repository && !index->is_settled &&
                    lists_a_match(arena, index, prefix, mask->glob))
                        TRY(hide_repository(planner, index, mask->path, error));
        }
        return 0;
}

int guard_absent_history(struct planner *planner, const struct mask *mask, cloche_error *error)
{
        if (!planner->plan->profile->shows_git)
                return 0;
        watchlist_add_mask(&planner->view, mask);
        if (mask->glob)
                return hide_matched_history(planner, mask, error);
        return look_at(planner->arena, mask->path, &(struct stat){ 0 })
                       ? 0
                       : hide_history(planner, view_locate_absent(&planner->view, mask->path), error);
}
