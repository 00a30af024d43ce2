/* Keeps a worker from running code through the caller's git, and from reading its credentials.
 *
 * An earlier worker may have written any file that is read here. So what such a file names may be covered,
 * which only narrows the view, but is shown only if it points back. */
#include "plan/steps.h"

#include <sys/stat.h>

#include "base/lookup.h"
#include "base/path.h"
#include "base/untrusted.h"
#include "base/words.h"
#include "plan/git/config.h"
#include "plan/view/placement.h"

enum {
        /* Of includes, of submodules and of the slashes in their names. */
        MAXIMUM_DEPTH = 16,
        MAXIMUM_VISITS = 10000,
};

struct guard {
        struct plan *plan;
        struct arena *arena;
        const char *checkout;
        uid_t owner;
        bool writable; /* by --write .git */
        string_list *visited;
};

static bool is_first_visit(const struct guard *guard, const char *path)
{
        if (!path || guard->visited->count > MAXIMUM_VISITS || list_has(guard->visited, path))
                return false;
        list_add(guard->arena, guard->visited, path);
        return !guard->arena->exhausted;
}

static bool has_entry(struct arena *arena, const char *directory, const char *name, struct stat *status)
{
        return look_at(arena, path_join(arena, directory, name), status);
}

static bool is_repository(struct arena *arena, const char *directory)
{
        struct stat status;

        return has_entry(arena, directory, "HEAD", &status) &&
               has_entry(arena, directory, "objects", &status) &&
               has_entry(arena, directory, "refs", &status);
}

static const char *resolve_from(struct view *view, const char *directory, const char *path)
{
        return path ? view_locate(view, *path == '/' ? path : path_join(view->arena, directory, path)) : NULL;
}

/* NULL if there is none. The view is told if a locked directory hides the answer. */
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

/* `path` is canonical. */
static void shield(const struct guard *guard, const char *path)
{
        struct view *view = &guard->plan->view;

        if (guard->writable || view_grants(view, path, RANK_WRITE))
                return;
        bool hidden = !guard->plan->profile->shows_git && !view_grants(view, path, RANK_READ);
        view_cover(view, path, hidden ? COVER_MASK : COVER_READ_ONLY, NULL);
}

/* The .git file of another checkout of the same repository, which may lie in this one. */
static void shield_pointer(const struct guard *guard, const char *checkout)
{
        struct stat status;
        const char *entry = checkout ? find_git_entry(&guard->plan->view, checkout, &status) : NULL;

        if (entry && S_ISREG(status.st_mode))
                shield(guard, entry);
}

/* `store --file=.git/credentials` is the usual way to keep a password for one checkout. */
static void mask_credential_store(const struct guard *guard, const char *helper)
{
        string_list words = split_words(guard->arena, helper, " =\"'");

        for (size_t i = 1; i < words.count; i++) {
                struct view *view = &guard->plan->view;
                const char *file = same(words.items[i - 1], "--file")
                                           ? resolve_from(view, guard->checkout, words.items[i])
                                           : NULL;

                if (file && !view_grants(view, file, RANK_READ))
                        view_cover(view, file, COVER_MASK, NULL);
        }
}

static struct git_config clean_config(const struct guard *guard, const char *spelling, int depth)
{
        struct arena *arena = guard->arena;
        const char *path = view_locate(&guard->plan->view, spelling);

        if (!is_first_visit(guard, path))
                return (struct git_config){ 0 };
        struct git_config config = git_config_read(arena, path);
        const char *clean = git_config_without_credentials(arena, &config);
        /* Root can read what the worker cannot, and must not copy that out for it. */
        if (clean)
                view_cover(&guard->plan->view, path, COVER_CONTENT,
                           config.owner == guard->owner || geteuid() != 0 ? clean : "");
        else if (depth && config.settings.count && !guard->writable)
                view_cover(&guard->plan->view, path, COVER_READ_ONLY, NULL);

        list_each (setting, &config.settings)
                if (same(setting->section, "credential") && same(setting->key, "helper") && setting->value)
                        mask_credential_store(guard, setting->value);
                else if (after(setting->section, "include") && same(setting->key, "path") && setting->value &&
                         depth < MAXIMUM_DEPTH)
                        clean_config(guard,
                                     *setting->value == '/'
                                             ? setting->value
                                             : path_join(arena, path_parent(arena, spelling), setting->value),
                                     depth + 1);
        return config;
}

static const char *worktree_of(struct view *view, const char *directory)
{
        const char *entry = git_pointer(view->arena, path_join(view->arena, directory, "gitdir"), "");

        return entry ? view_locate(view, path_parent(view->arena, entry)) : NULL;
}

static int guard_repository(const struct guard *guard, const char *directory, int depth, cloche_error *error);

/* A submodule's name may have slashes, so its repository may lie at any depth. */
static int guard_below(const struct guard *guard, const char *parent, int depth, cloche_error *error)
{
        string_list children = { 0 };
        struct stat status;

        if (depth > MAXIMUM_DEPTH)
                return 0;
        TRY(list_directories(&guard->plan->view, parent, &children, error));
        list_each (spelling, &children) {
                const char *child = path_canonical(guard->arena, *spelling);

                if (child && has_entry(guard->arena, child, "HEAD", &status)) {
                        shield_pointer(guard, worktree_of(&guard->plan->view, child));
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
        struct git_config config = clean_config(guard, path_join(arena, directory, "config"), 0);
        clean_config(guard, path_join(arena, directory, "config.worktree"), 0);
        shield_pointer(guard, resolve_from(&guard->plan->view, directory,
                                           git_config_value(&config, "core", "worktree")));
        TRY(guard_below(guard, path_join(arena, directory, "worktrees"), depth, error));
        return guard_below(guard, path_join(arena, directory, "modules"), depth, error);
}

/* The whole repository behind a .git file, if that repository says that `checkout` is its own. */
static const char *vouching_repository(struct view *view, const char *checkout, const char *directory)
{
        struct arena *arena = view->arena;
        const char *holder = path_parent(arena, directory), *claimed, *repository = directory;

        /* What lies in the checkout vouches for nothing: its worker could have written both ends. */
        if (path_below(directory, checkout))
                return NULL;
        if (same(path_name(holder), "worktrees") && (claimed = worktree_of(view, directory))) {
                repository = path_parent(arena, holder);
        } else {
                struct git_config config = git_config_read(arena, path_join(arena, directory, "config"));

                claimed = resolve_from(view, directory, git_config_value(&config, "core", "worktree"));
        }
        return claimed && same(claimed, checkout) && is_repository(arena, repository) ? repository : NULL;
}

static int guard_behind_pointer(const struct guard *guard, cloche_error *error)
{
        struct plan *plan = guard->plan;
        struct arena *arena = guard->arena;
        const char *directory = view_locate(&plan->view, git_directory(arena, guard->checkout));
        struct stat status;

        if (!directory || !has_entry(arena, directory, "HEAD", &status))
                return 0;
        const char *vouching = vouching_repository(&plan->view, guard->checkout, directory);
        const char *common = git_pointer(arena, path_join(arena, directory, "commondir"), "");
        const char *repository = vouching ?: resolve_from(&plan->view, directory, common) ?: directory;

        if (vouching && plan->profile->shows_git && plan->workspace && same(guard->checkout, plan->workspace))
                TRY(view_show(&plan->view,
                              &(struct grant){ .path = repository,
                                               .within = repository,
                                               .rank = RANK_REPOSITORY,
                                               .writable = guard->writable },
                              error));
        if (!is_repository(arena, repository))
                return 0;
        shield(guard, repository);
        return guard_repository(guard, repository, 0, error);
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

/* No mount can hold a link in place, and nothing tells the caller's link from a worker's. */
static int check_link(const struct guard *guard, const char *target, bool in_writable, cloche_error *error)
{
        const cloche_spec *spec = guard->plan->spec;

        if (!path_below(target, guard->checkout) &&
            (is_granted_by_link(guard, &spec->writes) || is_granted_by_link(guard, &spec->reads)))
                return fail(error,
                            "%s/.git is a link that a worker could have made; if you mean %s, grant it "
                            "by that name",
                            guard->checkout, target);
        if (in_writable && !view_grants(&guard->plan->view, target, RANK_WRITE) &&
            is_repository(guard->arena, target))
                return fail(error,
                            "%s/.git is a link, which the worker could replace; put a file with the line "
                            "`gitdir: %s` in its place, or use --profile strict",
                            guard->checkout, target);
        return 0;
}

static int guard_checkout(struct guard guard, bool in_writable, int depth, cloche_error *error);

static bool is_empty_directory(struct arena *arena, const char *path)
{
        scoped_dir DIR *listing = opendir(path);
        int entries = 0;

        while (looked_up(arena, listing) && entries <= 2 && next_entry(arena, listing))
                entries++;
        return entries == 2;
}

/* The caller's `git status` runs in each submodule, with the config that it finds there. */
static int guard_submodules(const struct guard *guard, bool in_writable, int depth, cloche_error *error)
{
        struct git_config modules =
                git_config_read(guard->arena, path_join(guard->arena, guard->checkout, ".gitmodules"));

        list_each (setting, &modules.settings) {
                struct guard inner = *guard;

                inner.checkout = same(setting->key, "path")
                                         ? resolve_from(&guard->plan->view, guard->checkout, setting->value)
                                         : NULL;
                const char *below = inner.checkout ? path_below(inner.checkout, guard->checkout) : NULL;
                if (!below || !*below || depth >= MAXIMUM_DEPTH)
                        continue;
                if (!is_empty_directory(guard->arena, inner.checkout))
                        TRY(guard_checkout(inner, in_writable, depth + 1, error));
                else if (!guard->writable && !view_grants(&guard->plan->view, inner.checkout, RANK_WRITE))
                        view_cover(&guard->plan->view, inner.checkout, COVER_READ_ONLY, NULL);
        }
        return 0;
}

static int guard_checkout(struct guard guard, bool in_writable, int depth, cloche_error *error)
{
        struct stat status;
        const char *entry = find_git_entry(&guard.plan->view, guard.checkout, &status);

        if (!entry || (depth && !is_first_visit(&guard, guard.checkout)))
                return 0;
        if (S_ISLNK(status.st_mode)) {
                if (!(entry = path_canonical(guard.arena, entry)))
                        return 0;
                TRY(check_link(&guard, entry, in_writable && !guard.writable, error));
                if (!is_repository(guard.arena, entry))
                        return 0;
        }
        guard.owner = status.st_uid;
        guard.writable |= view_grants(&guard.plan->view, entry, RANK_WRITE);
        shield(&guard, entry);
        TRY(S_ISREG(status.st_mode) ? guard_behind_pointer(&guard, error)
                                    : guard_repository(&guard, entry, 0, error));
        return guard_submodules(&guard, in_writable, depth, error);
}

int protect_git(struct plan *plan, cloche_error *error)
{
        for (size_t i = 0, count = plan->view.placements.count; i < count; i++) {
                struct placement grant = plan->view.placements.items[i];
                string_list visited = { 0 };
                struct guard guard = { plan, &plan->arena, grant.mount.source, .visited = &visited };
                struct stat status;

                if (grant.mount.kind != MOUNT_BIND || !grant.mount.directory || grant.rank < RANK_INPUT)
                        continue;
                TRY(guard_checkout(guard, grant.mount.writable, 0, error));
                /* A repository that is granted by itself is as writable as its grant. */
                if (ends_with(guard.checkout, ".git") && look_up(guard.arena, guard.checkout, &status)) {
                        guard.owner = status.st_uid;
                        guard.writable = true;
                        TRY(guard_repository(&guard, guard.checkout, 0, error));
                }
                if (visited.count > MAXIMUM_VISITS)
                        return fail(error,
                                    "the repository of %s has more than the limit of 10,000 submodules, "
                                    "worktrees and config files",
                                    guard.checkout);
        }
        return 0;
}
