#include "plan/rejudge.h"

#include "base/path.h"
#include "base/untrusted.h"
#include "plan/git/guard.h"
#include "plan/git/index.h"
#include "plan/git/repository.h"
#include "plan/view/guards.h"
#include "plan/view/twins.h"

bool plan_hides(const struct plan *plan, const char *canonical)
{
        const cover_list *covers = &plan->access.covers;

        for (size_t i = first_cover_from(covers, canonical);
             i < covers->count && same(covers->items[i].path, canonical); i++)
                if (covers->items[i].kind != COVER_READ_ONLY)
                        return true;
        return false;
}

static void place_grants(struct view *view, const string_list *paths, enum rank rank)
{
        list_each (path, paths)
                view_place(view, (struct rule){ RULE_SHOW, .source = *path, .target = *path }, rank);
}

/* The steps write to their plan, so they get `notes` in its place. */
static struct planner planner_for(const struct plan *plan, struct arena *arena, struct plan *notes)
{
        struct planner planner = { .plan = notes, .arena = arena, .view.arena = arena };

        *notes = (struct plan){ .profile = plan->profile, .workspace = plan->workspace, .user = plan->user };
        planner.view.watchlist.seen = plan->watchlist.seen;
        place_grants(&planner.view, &plan->watchlist.lifted, RANK_READ);
        place_grants(&planner.view, &plan->watchlist.volumes, RANK_VOLUME);
        return planner;
}

static void judge(struct planner *planner, const struct watched_file *file, const char *canonical)
{
        if (file->kind == WATCHED_BY_NAME)
                judge_by_name(planner, file->path);
        else if (file->kind == WATCHED_ALWAYS)
                view_cover(&planner->view, canonical, COVER_MASK, NULL);
        else
                git_judge_again(planner, file);
}

struct judgement judge_again(const struct plan *plan, struct arena *arena, const struct watched_file *file,
                             const char *canonical)
{
        struct plan notes;
        struct planner planner = planner_for(plan, arena, &notes);
        struct judgement judgement = { 0 };

        judge(&planner, file, canonical);
        git_close_indexes(&planner.git);
        list_each (cover, &planner.view.covers)
                if (cover->kind != COVER_READ_ONLY && same(cover->path, canonical))
                        judgement.content = cover->content;
        list_each (other, &planner.view.watchlist.files)
                if (!same(other->path, file->path))
                        list_add(arena, &judgement.named, *other);
        return judgement;
}

/* What reserve_path goes by. */
static void restore_write_rules(struct view *view, const struct plan *plan)
{
        place_grants(view, &plan->watchlist.written, RANK_WRITE);
        list_each (rule, &plan->access.rules)
                if (rule->kind == RULE_SHOW && lets_write_host(rule))
                        view_place(view, *rule, RANK_WORKSPACE);
        list_each (cover, &plan->access.covers)
                list_add(view->arena, &view->covers, *cover);
}

/* The plan has noted the caller's files. The environment that named them may be another by now. */
static void read_callers_configs(struct planner *planner, const struct plan *plan)
{
        struct findings findings = { 0 };
        const struct guard guard = { .planner = planner,
                                     .arena = planner->arena,
                                     .owner = geteuid(),
                                     .writable = true,
                                     .findings = &findings,
                                     .is_late = true };

        list_each (file, &plan->watchlist.files)
                if (file->kind == WATCHED_CALLERS_CONFIG)
                        guard_config(&guard, file->path);
        planner->git.named_by_caller = findings.named;
        cover_named(&guard, &findings.named, NULL);
}

/* Under all their names. */
static string_list new_read_only_paths(struct planner *planner, const struct plan *plan)
{
        const struct view *view = &planner->view;
        string_list paths = { 0 };

        if (view->covers.count > plan->access.covers.count)
                cover_bind_mounts(planner, plan->access.covers.count);
        for (size_t i = plan->access.covers.count; i < view->covers.count; i++)
                if (view->covers.items[i].kind == COVER_READ_ONLY)
                        list_add(view->arena, &paths, view->covers.items[i].path);
        return paths;
}

/* Each at its canonical path, or where that would be. */
static reserved_list locate_reserved(struct view *view, const reserved_list *spelled)
{
        reserved_list located = { 0 };

        list_each (item, spelled) {
                const char *path = view_locate(view, item->path);

                if (path || path_absolute(view->arena, "/", view->dead_end, &path, NULL) == 0)
                        list_add(view->arena, &located, { path, item->type });
        }
        return located;
}

int find_obeyed_again(const struct plan *plan, struct arena *arena, const string_list *checkouts,
                      struct obeyed *obeyed, cloche_error *error)
{
        struct plan notes;
        struct planner planner = planner_for(plan, arena, &notes);
        struct view *view = &planner.view;
        struct stat status;

        restore_write_rules(view, plan);
        read_callers_configs(&planner, plan);
        planner.git.writable = plan->watchlist.writable_repositories;

        int result = 0;
        list_each (checkout, checkouts)
                result = result ?: guard_again(&planner, *checkout, &obeyed->hook_folders, error);
        git_close_indexes(&planner.git);
        TRY(result);
        list_each (path, &planner.git.obeyed) {
                const char *canonical = view_locate(view, *path);

                if (canonical && look_up(arena, canonical, &status) && S_ISDIR(status.st_mode))
                        list_add(arena, &obeyed->hook_folders, canonical);
                TRY(check_way_to_obeyed(view, *path, error));
        }
        obeyed->paths = new_read_only_paths(&planner, plan);
        obeyed->reserved = locate_reserved(view, &planner.git.reserved);
        obeyed->files = view->watchlist.files;
        return 0;
}

string_list reserve_again(const struct plan *plan, struct arena *arena, const struct reserved *reserved)
{
        struct plan notes;
        struct planner planner = planner_for(plan, arena, &notes);

        restore_write_rules(&planner.view, plan);
        reserve_path(&planner.view, reserved->path, reserved->type);
        return new_read_only_paths(&planner, plan);
}

static const char *checkout_above(const struct plan *plan, const char *path)
{
        const char *innermost = NULL;

        list_each (checkout, &plan->watchlist.checkouts)
                if (path_below(path, *checkout) && !same(path, *checkout) &&
                    (!innermost || path_below(*checkout, innermost)))
                        innermost = *checkout;
        return innermost;
}

struct git_standing standing_in_git(const struct plan *plan, struct arena *arena, const char *path)
{
        const char *checkout = checkout_above(plan, path);
        const char *entry = checkout ? path_join(arena, checkout, ".git") : NULL;
        struct git_standing standing = { 0 };
        struct plan notes;
        struct planner planner = planner_for(plan, arena, &notes);
        struct stat status;

        if (!entry || !look_at(arena, entry, &status))
                return standing;

        const char *directory = git_locate(&planner.view, checkout, &status).directory;
        /* What the worker may write proves nothing, and its own git would seem to be the host's. */
        if (directory && access_lets_write(&plan->access, directory) &&
            !layers_locate(&plan->access.layers, directory).layer)
                return standing;
        standing.is_at_work = directory && look_at(arena, path_join(arena, directory, "index.lock"), &status);

        struct git_index *index = git_index_above(&planner, entry);
        standing.is_tracked = index && (git_index_lists(arena, index, path) || index->unreadable);
        git_close_indexes(&planner.git);
        return standing;
}

string_list repositories_to_hide(const struct plan *plan, struct arena *arena, const struct mask *mask)
{
        static const cloche_spec no_role;
        struct plan notes;
        struct planner planner = planner_for(plan, arena, &notes);
        string_list repositories = { 0 };

        planner.spec = &no_role;
        planner.git.checkouts = plan->watchlist.checkouts;
        view_cover(&planner.view, mask->path, COVER_MASK, NULL);

        /* Neither fails in a view without writable grants. */
        const size_t first = planner.view.covers.count;
        guard_masked_history(&planner, NULL);
        guard_absent_history(&planner, mask, NULL);
        git_close_indexes(&planner.git);
        for (size_t i = first; i < planner.view.covers.count; i++)
                list_add(arena, &repositories, planner.view.covers.items[i].path);
        return repositories;
}

/* Each with the file that has its path by now. */
static void restore_covers(struct view *view, const struct plan *plan, const cover_list *late)
{
        list_each (rule, &plan->access.rules)
                if (rule->kind == RULE_SHOW && rule->granted)
                        view_place(view, *rule, RANK_WORKSPACE);
        place_grants(view, &plan->watchlist.written, RANK_WRITE);
        list_each (cover, &plan->access.covers)
                view_cover(view, cover->path, cover->kind, cover->content);
        list_each (place, &plan->watchlist.own_places)
                view_cover(view, *place, COVER_MASK, NULL);
        list_each (cover, late)
                view_cover(view, cover->path, cover->kind, cover->content);
}

cover_list find_twins_again(const struct plan *plan, struct arena *arena, struct twin_search *search)
{
        struct plan notes;
        struct planner planner = planner_for(plan, arena, &notes);
        cover_list twins = { 0 };

        notes.git_hidden_for = plan->git_hidden_for;
        restore_covers(&planner.view, plan, &search->late);

        const size_t first = planner.view.covers.count;
        search->has_walked = search->for_links && cover_hard_links(&planner, &search->pause);
        if (search->for_mounts)
                cover_bind_mounts(&planner, 0);
        git_close_indexes(&planner.git);
        for (size_t i = first; i < planner.view.covers.count; i++)
                list_add(arena, &twins, planner.view.covers.items[i]);
        return twins;
}
