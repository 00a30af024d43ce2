/* Which changes stay in the stage, and why. */
#include "review/review.h"

#include <fnmatch.h>
#include <strings.h>

#include "base/path.h"

#define ANY_OF(...) ((const char *const[]){ __VA_ARGS__, NULL })

static bool matches_any(const char *path, const char *const *patterns)
{
        while (*patterns && fnmatch(*patterns, path, FNM_LEADING_DIR | FNM_PATHNAME | FNM_CASEFOLD) != 0)
                patterns++;
        return *patterns;
}

/* Nothing in git's directory is copied. This only tells which changes there need no mention. */
static bool is_bookkeeping(const char *name)
{
        return matches_any(name, ANY_OF("objects", "refs/heads", "refs/tags", "refs/notes", STASH_REF, "logs",
                                        "HEAD", "index", "sharedindex.*", PACKED_REFS, "ORIG_HEAD",
                                        "FETCH_HEAD", "REBASE_HEAD", "AUTO_MERGE", "COMMIT_EDITMSG", "*.lock",
                                        "info/refs", "rr-cache", "MERGE_RR"));
}

static const char *repository_at(const struct review *review, const struct area *area, const char *path)
{
        list_each (repository, &review->stage.repositories) {
                const char *below = path_below(repository->directory, area->overlay.layer->lower);

                if (below && same(below + !!*below, path))
                        return path;
        }
        return NULL;
}

/* Either side counts, since the user may apply only some paths. */
static bool either_has(struct area *area, const struct pair *folder, const char *name, bool *is_in_upper)
{
        struct overlay *overlay = &area->overlay;
        const char *path = tree_join(overlay->lower.arena, folder ? folder->path : "", name);
        const struct pair *pair = overlay_pair(overlay, path);
        struct facts facts;

        if (pair) {
                *is_in_upper |= pair->type && !pair->lower.mode;
                return pair->type || pair->lower.mode;
        }
        return (!folder || S_ISDIR(folder->lower.mode)) &&
               facts_of(&overlay->lower, path, &facts, NULL) == 0 && facts.mode;
}

/* Git takes any folder with these names for a repository, and obeys its config once somebody runs git there.
 */
static enum hold hold_as_bare_repository(struct area *area, const struct pair *folder)
{
        bool is_new = false;
        bool is_one =
                either_has(area, folder, "HEAD", &is_new) &&
                (either_has(area, folder, "commondir", &is_new) ||
                 (either_has(area, folder, "objects", &is_new) && either_has(area, folder, "refs", &is_new)));

        return !is_one ? HOLD_NONE : is_new ? HOLD_REPOSITORY : HOLD_OBEYED;
}

static enum hold hold_for_git(struct review *review, struct area *area, struct change *change)
{
        const struct pair *pair = change->pair;
        const struct change *parent = change->parent;
        const char *own = repository_at(review, area, pair->path), *name = path_name(pair->path);
        bool is_replaced = pair->hides || !pair->lower.mode;

        change->git_folder = own ?: parent ? parent->git_folder : repository_at(review, area, "");
        if (parent && parent->hold == HOLD_REPOSITORY)
                return HOLD_REPOSITORY;
        if (own || strcasecmp(name, ".git") == 0)
                return is_replaced ? HOLD_REPOSITORY : HOLD_OBEYED;
        if (change->git_folder) {
                const char *inside = pair->path + strlen(change->git_folder) + !!*change->git_folder;

                return pair->is_masked || is_bookkeeping(inside) ? HOLD_UNSPOKEN : HOLD_OBEYED;
        }
        if ((parent && parent->hold == HOLD_OBEYED) || area != review->areas.items)
                return HOLD_OBEYED;
        if (!parent && matches_any(name, ANY_OF("HEAD", "commondir", "objects", "refs", "config",
                                                "config.worktree", "hooks")))
                return hold_as_bare_repository(area, NULL);
        return HOLD_NONE;
}

static bool is_guarded(const struct review *review, const struct pair *pair, const char *path)
{
        list_each (guarded, &review->stage.guarded)
                /* A link or a file in place of a folder on the way would lead git elsewhere. */
                if (path_below(path, *guarded) || (is_file_or_link(pair->type) && path_below(*guarded, path)))
                        return true;
        return false;
}

static struct ignore_scope *scope_in(struct review *review, struct area *area, struct change *folder)
{
        struct ignore_scope **scope = folder ? &folder->scope : &area->scope;

        if (!*scope && !folder)
                *scope = ignore_for_workspace(review->arena, area->overlay.layer->lower);
        else if (!*scope && S_ISDIR(folder->pair->lower.mode))
                *scope = ignore_enter(review->arena, scope_in(review, area, folder->parent),
                                      overlay_path(&area->overlay, folder->pair->path));
        else if (!*scope)
                *scope = scope_in(review, area, folder->parent);
        return *scope;
}

static bool is_ignored(struct review *review, struct area *area, struct change *change, const char *path)
{
        const struct ignore_scope *scope = scope_in(review, area, change->parent);
        mode_t upper = change->pair->type, lower = change->pair->lower.mode;
        bool is_folder = S_ISDIR(upper ?: lower) && S_ISDIR(lower ?: upper);

        change->was_ignored = (change->parent && change->parent->was_ignored) ||
                              sorted_has(&review->stage.ignored, change->pair->path);
        if (change->was_ignored)
                return change->is_ignored = true;
        change->is_ignored =
                (change->parent && change->parent->is_ignored) || ignore_matches(scope, path, is_folder);
        /* A new file is not looked up: there may be a hundred thousand of them. */
        if (!change->is_ignored || (change->parent && !change->parent->pair->lower.mode))
                return change->is_ignored;
        return !ignore_is_tracked(scope, path);
}

bool is_tracked(struct review *review, struct area *area, struct change *change)
{
        const struct ignore_scope *scope = scope_in(review, area, change->parent);
        const struct pair *end = area->overlay.pairs.items + area->overlay.pairs.count;

        for (const struct pair *pair = change->pair; pair < end && tree_holds(change->pair->path, pair->path);
             pair++)
                if (ignore_is_tracked(scope, overlay_path(&area->overlay, pair->path)))
                        return true;
        return false;
}

static bool is_special(mode_t mode)
{
        return mode && !S_ISDIR(mode) && !is_file_or_link(mode);
}

enum hold judge_hold(struct review *review, struct area *area, struct change *change)
{
        const struct pair *pair = change->pair;
        const char *path = overlay_path(&area->overlay, pair->path);
        enum hold for_git = hold_for_git(review, area, change);

        if (for_git == HOLD_NONE && (S_ISDIR(pair->type) || S_ISDIR(pair->lower.mode)))
                for_git = hold_as_bare_repository(area, pair);
        if (for_git != HOLD_NONE)
                return for_git;
        if (same(path_name(path), review->temporary))
                return HOLD_UNSPOKEN;
        if (pair->is_masked)
                return HOLD_MASKED;
        if (is_guarded(review, pair, path))
                return HOLD_OBEYED;
        if (pair->is_too_deep)
                return HOLD_TOO_DEEP;
        if (is_special(pair->type) || is_special(pair->lower.mode))
                return HOLD_SPECIAL;

        bool ignored = is_ignored(review, area, change, path);
        /* A removed file is not held for a secret, since only its name is shown. */
        return pair->leak && pair->type ? HOLD_SECRET : ignored ? HOLD_IGNORED : HOLD_NONE;
}
