/* Keeps a worker from running code through the caller's git, and from reading its credentials.
 *
 * An earlier worker may have written any file that is read here. So what such a file names may be covered,
 * which only narrows the view, but is shown only if it points back. */
#include "plan/git/guard.h"

#include <sys/stat.h>

#include "base/lookup.h"
#include "base/path.h"
#include "base/untrusted.h"
#include "plan/git/logins.h"
#include "plan/git/repository.h"
#include "plan/view/guards.h"
#include "plan/view/staging.h"

/* The path of the checkout's .git, or NULL. If a locked directory hides it, view_locate notes that. */
static const char *find_git_entry(struct view *view, const char *checkout, struct stat *status)
{
        const char *entry = path_join(view->arena, checkout, ".git");

        if (look_at(view->arena, entry, status))
                return entry;
        if (errno == EACCES)
                view_locate(view, entry);
        return NULL;
}

static int list_directories(struct view *view, const char *parent, string_list *found, cloche_error *error)
{
        scoped_dir DIR *listing = NULL;

        TRY(view_search(view, parent, &listing, error));
        for (struct dirent *entry; listing && (entry = next_entry(view->arena, listing));)
                if (!same(entry->d_name, ".") && !same(entry->d_name, "..") && entry->d_type != DT_REG)
                        list_add(view->arena, found, path_join(view->arena, parent, entry->d_name));
        return 0;
}

/* Makes a canonical path of git's read-only, or hides it if the profile does not show git. A grant lifts
 * this. */
static void shield(const struct guard *guard, const char *path)
{
        struct view *view = &guard->planner->view;

        if (guard->writable || view_grants(view, path, RANK_WRITE))
                return;
        bool hidden = !guard->planner->plan->profile->shows_git && !view_grants(view, path, RANK_READ);
        /* A staged path stays writable, since `apply` never brings over anything that makes git run code. */
        if (hidden || !view_is_staged(view, path))
                view_cover(view, path, hidden ? COVER_MASK : COVER_READ_ONLY, NULL);
}

/* Shields the .git file of another checkout of the same repository, which may lie inside this checkout. */
static void shield_pointer(const struct guard *guard, const char *checkout)
{
        struct stat status;
        const char *entry = checkout ? find_git_entry(&guard->planner->view, checkout, &status) : NULL;

        if (!entry || !S_ISREG(status.st_mode))
                return;
        shield(guard, entry);
        list_add(guard->arena, &guard->findings->checkouts, checkout);
}

struct configs {
        struct git_config shared, own;
};

static struct configs guard_configs(const struct guard *guard, const char *repository, const char *directory)
{
        const struct git_config shared = guard_config(guard, path_join(guard->arena, repository, "config"));

        return (struct configs){ shared,
                                 guard_config(guard, path_join(guard->arena, directory, "config.worktree")) };
}

static int guard_repository(const struct guard *guard, const char *directory, int depth, cloche_error *error);

/* A submodule's name may have slashes, so its repository may lie at any depth. */
static int guard_below(const struct guard *guard, const char *parent, int depth, cloche_error *error)
{
        string_list children = { 0 };

        if (depth > MAXIMUM_DEPTH)
                return 0;
        TRY(list_directories(&guard->planner->view, parent, &children, error));
        list_each (spelling, &children) {
                const char *child = path_canonical(guard->arena, *spelling);

                if (child && git_has_head(guard->arena, child)) {
                        if ((guard->writable || view_is_staged(&guard->planner->view, child)) &&
                            same(path_name(parent), "worktrees"))
                                list_add(guard->arena, &guard->planner->git.worktrees, child);
                        shield_pointer(guard, git_worktree_of(&guard->planner->view, child));
                        TRY(guard_repository(guard, child, depth + 1, error));
                } else if (child && same(child, *spelling)) {
                        TRY(guard_below(guard, child, depth + 1, error));
                }
        }
        return 0;
}

static int guard_repository(const struct guard *guard, const char *directory, int depth, cloche_error *error)
{
        struct arena *arena = guard->arena;

        if (!is_first_visit(guard, directory))
                return 0;
        /* In a stage git can write anyway, so there --write .git does not lift the guards. */
        struct guard in_stage = *guard;
        if (view_is_staged(&guard->planner->view, directory)) {
                list_add(arena, &guard->planner->view.stage.repositories, directory);
                in_stage.writable = false;
                guard = &in_stage;
        }
        if (guard->writable)
                list_add(arena, &guard->planner->git.writable, directory);
        const struct configs configs = guard_configs(guard, directory, directory);
        protect_own_hooks(guard, directory);
        TRY(guard_logs(guard, directory, error));
        shield_pointer(guard, git_configured_checkout(&guard->planner->view, directory, &configs.shared,
                                                      &configs.own));
        TRY(guard_below(guard, path_join(arena, directory, "worktrees"), depth, error));
        return guard_below(guard, path_join(arena, directory, "modules"), depth, error);
}

/* The repository of a linked worktree or a submodule lies outside the workspace. It is shown, and staged,
 * with the workspace. */
static int show_repository(const struct guard *guard, const char *repository, cloche_error *error)
{
        struct planner *planner = guard->planner;
        const bool commits_to_stage = planner->spec->stage && planner->plan->profile->writable_workspace;

        TRY(stage_directory(planner, repository, error));
        return view_show(&planner->view,
                         &(struct grant){ .path = repository,
                                          .within = repository,
                                          .rank = RANK_REPOSITORY,
                                          .writable = guard->writable || commits_to_stage },
                         error);
}

static int guard_behind_pointer(const struct guard *guard, const struct stat *entry, cloche_error *error)
{
        struct planner *planner = guard->planner;
        struct git_location location = git_locate(&planner->view, guard->checkout, entry);
        const char *repository = location.repository;

        if (location.vouches && planner->plan->profile->shows_git && planner->plan->workspace &&
            same(guard->checkout, planner->plan->workspace))
                TRY(show_repository(guard, repository, error));
        if (!repository || !git_is_repository(guard->arena, repository))
                return 0;
        /* The same repository may be writable through another of its checkouts. */
        struct guard inner = *guard;
        inner.writable |= view_grants(&planner->view, repository, RANK_WRITE);
        shield(&inner, repository);
        return guard_repository(&inner, repository, 0, error);
}

static bool is_granted_by_link(const struct guard *guard, const string_list *paths)
{
        list_each (path, paths)
                if (same(path_name(*path), ".git") &&
                    same(path_canonical(guard->arena, path_parent(guard->arena, *path)) ?: "",
                         guard->checkout))
                        return true;
        return false;
}

/* Refuses a .git that is a link, where that is unsafe. A mount cannot keep a link from being replaced, and
 * a link that the caller made looks like one that a worker made. */
static int check_link(const struct guard *guard, const char *target, bool in_writable, cloche_error *error)
{
        const cloche_spec *spec = guard->planner->spec;

        if (!path_below(target, guard->checkout) &&
            (is_granted_by_link(guard, &spec->writes) || is_granted_by_link(guard, &spec->reads)))
                return fail(error,
                            "%s/.git is a link that a worker could have made; if you mean %s, grant it "
                            "by that name",
                            guard->checkout, target);
        if (in_writable && !view_grants(&guard->planner->view, target, RANK_WRITE) &&
            git_is_repository(guard->arena, target))
                return fail(error,
                            "%s/.git is a link, which the worker could replace; put a file with the line "
                            "`gitdir: %s` in its place, or use --profile strict",
                            guard->checkout, target);
        return 0;
}

static int guard_checkout(struct guard guard, bool in_writable, int depth, cloche_error *error);

static void make_read_only(const struct guard *guard, const char *path)
{
        if (!guard->writable && !view_grants(&guard->planner->view, path, RANK_WRITE) &&
            !view_is_staged(&guard->planner->view, path))
                view_cover(&guard->planner->view, path, COVER_READ_ONLY, NULL);
}

/* What git has stored already is no secret from a worker that can read the repository. */
static void hide_submodules_logins(const struct guard *guard, const char *path,
                                   const struct git_config *modules)
{
        bool has_login = false;

        list_each (setting, &modules->settings)
                has_login |=
                        setting->value && git_without_logins(guard->arena, setting->value) != setting->value;
        if (has_login && !view_grants(&guard->planner->view, path, RANK_READ) &&
            !git_has_content(guard->planner, path))
                filter_log(guard, path);
}

static bool is_shown_unguarded(struct planner *planner, const char *checkout)
{
        return bind_holding(&planner->view, checkout) && !list_has(&planner->git.checkouts, checkout);
}

/* The caller's `git status` runs in each submodule, with the config that it finds there. */
static int guard_submodules(const struct guard *guard, bool in_writable, int depth, cloche_error *error)
{
        const char *list = path_join(guard->arena, guard->checkout, ".gitmodules");
        struct git_config modules = git_config_read(guard->arena, list);

        /* Without .gitmodules the next launch would not know of a submodule that is not checked out. */
        if (modules.settings.count && (list = view_locate(&guard->planner->view, list))) {
                make_read_only(guard, list);
                hide_submodules_logins(guard, list, &modules);
        }
        list_each (setting, &modules.settings) {
                struct guard inner = *guard;

                inner.checkout = same(setting->key, "path")
                                         ? locate_from(&guard->planner->view, guard->checkout, setting->value)
                                         : NULL;
                const char *below = inner.checkout ? path_below(inner.checkout, guard->checkout) : NULL;
                if (!below || !*below || depth >= MAXIMUM_DEPTH ||
                    (guard->is_enclosing && !is_shown_unguarded(guard->planner, inner.checkout)))
                        continue;
                inner.is_enclosing = false;
                if (!is_empty_directory(guard->arena, inner.checkout))
                        TRY(guard_checkout(inner, in_writable, depth + 1, error));
                else
                        make_read_only(guard, inner.checkout);
        }
        return 0;
}

static int guard_checkout(struct guard guard, bool in_writable, int depth, cloche_error *error)
{
        struct stat status;
        const char *entry = find_git_entry(&guard.planner->view, guard.checkout, &status);

        if (!entry || (depth && !is_first_visit(&guard, guard.checkout)))
                return 0;
        if (S_ISLNK(status.st_mode)) {
                if (!(entry = path_canonical(guard.arena, entry)))
                        return 0;
                TRY(check_link(&guard, entry, in_writable && !guard.writable, error));
                if (!git_is_repository(guard.arena, entry))
                        return 0;
        }
        guard.owner = status.st_uid;
        guard.writable |= view_grants(&guard.planner->view, entry, RANK_WRITE);
        shield(&guard, entry);
        list_add(guard.arena, &guard.findings->checkouts, guard.checkout);
        TRY(S_ISREG(status.st_mode) ? guard_behind_pointer(&guard, &status, error)
                                    : guard_repository(&guard, entry, 0, error));
        return guard_submodules(&guard, in_writable, depth, error);
}

/* Covers what the configs have named, in each checkout to which they apply. */
static int cover_findings(const struct guard *guard, cloche_error *error)
{
        struct findings *findings = guard->findings;
        struct git_state *git = &guard->planner->git;

        list_sort_unique(&findings->checkouts);
        size_t named = findings->named.credentials.count + findings->named.hooks.count;
        if (findings->visited.count > MAXIMUM_VISITS || named * findings->checkouts.count > MAXIMUM_VISITS)
                return fail(error,
                            "the repository of %s has more than the limit of 10,000 submodules, "
                            "worktrees, config files and paths in them",
                            guard->checkout);
        cover_named(guard, &findings->named, NULL);
        list_each (checkout, &findings->checkouts) {
                cover_named(guard, &findings->named, *checkout);
                cover_named(guard, &git->named_by_caller, *checkout);
                list_add(guard->arena, &git->checkouts, *checkout);
        }
        return 0;
}

int guard_directory(struct planner *planner, const char *directory, bool in_writable, bool writable,
                    cloche_error *error)
{
        struct findings findings = { 0 };
        struct guard guard = { planner, planner->arena, directory, .writable = writable,
                               .findings = &findings };
        struct stat status;

        TRY(guard_checkout(guard, in_writable, 0, error));
        /* A repository that is granted by itself is as writable as its grant. */
        if (ends_with(directory, ".git") && look_up(guard.arena, directory, &status)) {
                guard.owner = status.st_uid;
                guard.writable = in_writable;
                TRY(guard_repository(&guard, directory, 0, error));
                list_add(guard.arena, &findings.checkouts,
                         same(path_name(directory), ".git") ? path_parent(guard.arena, directory)
                                                            : directory);
        }
        return cover_findings(&guard, error);
}

/* For a checkout whose repository is left as it is, once its configs have been guarded. */
static int cover_hooks_and_findings(const struct guard *guard, const char *repository, cloche_error *error)
{
        protect_own_hooks(guard, repository);
        list_add(guard->arena, &guard->findings->checkouts, guard->checkout);
        return cover_findings(guard, error);
}

int guard_enclosing(struct planner *planner, const char *checkout, cloche_error *error)
{
        struct arena *arena = planner->arena;
        struct view *view = &planner->view;
        struct findings findings = { 0 };
        struct stat entry, top;

        /* Git obeys neither a .git that it cannot read, nor a stranger's /tmp/.git. */
        if (access(path_join(arena, checkout, ".git"), R_OK) < 0 || !find_git_entry(view, checkout, &entry) ||
            !look_up(arena, checkout, &top) || (entry.st_uid != top.st_uid && entry.st_uid != geteuid()))
                return 0;
        const struct git_location location = git_locate(view, checkout, &entry);
        if (!location.repository)
                return 0;

        const struct guard guard = { planner,
                                     arena,
                                     checkout,
                                     entry.st_uid,
                                     .writable = worker_may_replace(view, location.repository) &&
                                                 !view_is_staged(view, location.repository),
                                     .findings = &findings,
                                     .is_enclosing = true };
        TRY(guard_submodules(&guard, false, 0, error));
        /* A grant of the repository, or of one of its worktrees, has had its config guarded. */
        if (list_has(&planner->git.checkouts, checkout) ||
            view_grants(view, location.repository, RANK_REPOSITORY))
                return cover_findings(&guard, error);
        if (guard.writable)
                list_add(arena, &planner->git.writable, location.repository);
        guard_configs(&guard, location.repository, location.directory);
        return cover_hooks_and_findings(&guard, location.repository, error);
}

int guard_again(struct planner *planner, const char *checkout, string_list *hook_folders, cloche_error *error)
{
        struct arena *arena = planner->arena;
        struct view *view = &planner->view;
        struct findings findings = { 0 };
        struct stat entry;

        if (!look_up(arena, path_join(arena, checkout, ".git"), &entry))
                return 0;

        const struct git_location location = git_locate(view, checkout, &entry);
        const struct guard guard = { planner,        arena, checkout, entry.st_uid, .findings = &findings,
                                     .is_late = true };
        if (!location.repository || list_has(&planner->git.writable, location.repository))
                return 0;
        guard_configs(&guard, location.repository, location.directory);
        /* Its own links and settings must not turn against such a worker. */
        if (worker_chooses_what_git_runs(&guard, location.repository))
                return 0;
        list_add(arena, hook_folders,
                 view_locate_absent(view, path_join(arena, location.repository, "hooks")));
        return cover_hooks_and_findings(&guard, location.repository, error);
}
