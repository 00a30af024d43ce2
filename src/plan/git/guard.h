/* What the files that guard a checkout share. */
#pragma once

#include "plan/git/config.h"
#include "plan/planner.h"

enum {
        /* Of includes, of submodules and of the slashes in their names. */
        MAXIMUM_DEPTH = 16,
        MAXIMUM_VISITS = 10000,
};

/* What guarding one granted or nested checkout has found, also in its submodules and worktrees. */
struct findings {
        string_list visited, checkouts;
        struct git_named named;
};

struct guard {
        struct planner *planner;
        struct arena *arena;
        const char *checkout; /* NULL for the caller's and the system's config */
        uid_t owner;
        bool writable; /* by --write .git */
        struct findings *findings;
        bool is_late;      /* the sandbox runs already */
        bool is_enclosing; /* the checkout is not granted, but lies around a grant */
};

/* Notes a visit to `path`. Returns false for a repeat, for NULL, and past the limit. */
static inline bool is_first_visit(const struct guard *guard, const char *path)
{
        string_list *visited = &guard->findings->visited;

        if (!path || visited->count > MAXIMUM_VISITS || list_has(visited, path))
                return false;
        list_add(guard->arena, visited, path);
        return !guard->arena->exhausted;
}

/* Guards what there is of git at the top of a directory. `in_writable` says whether the worker can write the
 * directory, and `writable` whether it may write the repository even without a grant of its own. */
int guard_directory(struct planner *planner, const char *directory, bool in_writable, bool writable,
                    cloche_error *error);

/* Guards what a checkout's repository obeys or keeps secret, for the sake of a grant inside the checkout. It
 * shows nothing, and leaves the repository itself as the grants have it. */
int guard_enclosing(struct planner *planner, const char *checkout, cloche_error *error);

/* In a running sandbox: guards what a checkout's repository obeys by now. Adds the folder of the repository's
 * own hooks to `hook_folders`. */
int guard_again(struct planner *planner, const char *checkout, string_list *hook_folders,
                cloche_error *error);

/* Hides the credentials in a config file and those that it includes, and notes the paths that they name. */
struct git_config guard_config(const struct guard *guard, const char *path);

/* The same for the system's config and the caller's, whose paths apply to every checkout. The caller's
 * files can be seen only through a grant. */
void guard_callers_config(struct planner *planner, bool has_grants);

/* Makes read-only what the repository's own hooks are links to. */
void protect_own_hooks(const struct guard *guard, const char *repository);

/* Whether --write names a folder of hooks, or one of the configs that the guard has read. */
bool worker_chooses_what_git_runs(const struct guard *guard, const char *repository);

/* Masks the named files with credentials, and makes the named hooks read-only. With a checkout it handles
 * the relative paths, and with NULL the absolute ones. */
void cover_named(const struct guard *guard, const struct git_named *named, const char *checkout);

/* What to add to this config file so that Git LFS works in the sandbox, or NULL. */
const char *settings_for_lfs(const struct guard *guard, const char *path, const struct git_config *config);

/* Hides a remote's credentials where git has noted its URL: in FETCH_HEAD and the reflogs. */
int guard_logs(const struct guard *guard, const char *directory, cloche_error *error);

/* Does so in one such file, or in any other text with URLs. */
void filter_log(const struct guard *guard, const char *path);

/* Keeps git from pruning the worktrees that the finished view will not show. */
void keep_unseen_worktrees(struct planner *planner);

/* Expands ~/a and ~user/a. */
const char *git_expand_home(struct arena *arena, const char *path);

const char *git_in_config_home(struct arena *arena, const char *name);

/* What the value of include.path in `file` names. */
const char *git_included_path(struct arena *arena, const char *file, const char *value);

/* Whether it has this section and key, whatever its subsection, and a value. */
bool git_is_setting(const struct git_setting *setting, const char *section, const char *key);
