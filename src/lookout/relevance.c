#include "lookout/relevance.h"

#include <limits.h>

#include "base/path.h"
#include "base/untrusted.h"
#include "lookout/repositories.h"
#include "lookout/scope.h"
#include "lookout/worktrees.h"
#include "plan/rejudge.h"
#include "plan/survey/survey.h"
#include "plan/view/mask_names.h"

/* The innermost. */
static const struct listed_root *survey_of(const struct sentry *sentry, const char *path)
{
        const struct listed_root *holder = NULL;

        list_each (survey, &sentry->surveys)
                if (path_below(path, survey->root) && (!holder || path_below(survey->root, holder->root)))
                        holder = survey;
        return holder;
}

const struct census_folder *folder_as_listed(void *context, const char *folder)
{
        const struct listed_root *survey = survey_of(context, folder);
        const char *below = survey ? path_below(folder, survey->root) : NULL;

        return below ? census_find(&survey->folders, below + (*below == '/')) : NULL;
}

/* As in a survey, installed dependencies and the folders in .git are left out. */
static bool is_left_out(struct arena *arena, const char *folder, const char *top)
{
        for (; !same(folder, top) && !arena->exhausted; folder = path_parent(arena, folder))
                if (holds_dependencies(path_name(folder)) ||
                    same(path_name(path_parent(arena, folder)), ".git"))
                        return true;
        return false;
}

bool is_surveyed(struct sentry *sentry, const char *folder)
{
        const struct listed_root *survey = survey_of(sentry, folder);

        list_each (skipped, &sentry->plan->watchlist.skipped)
                if (path_below(folder, *skipped))
                        return false;
        return survey && !is_left_out(&sentry->round, folder, survey->root);
}

/* What a glob matches of this path, unless the plan has judged that; or NULL. */
static const char *match_of(struct sentry *sentry, const struct glob *glob, const char *path)
{
        const char *match = glob_match_in(&sentry->round, glob, path);

        if (!match || plan_hides(sentry->plan, match) || list_has(&sentry->plan->watchlist.spared, match))
                return NULL;
        return match;
}

/* Wildcards alone lead into no installed dependencies, whose folders would use up the watches. */
static bool leads_to_matches(struct sentry *sentry, const struct glob *glob, const char *folder)
{
        struct arena *round = &sentry->round;

        if (glob_match_in(round, glob, folder))
                return match_of(sentry, glob, folder) && !json_object_get(sentry->covering.files, folder);
        return glob_reaches_into(round, glob, folder) &&
               !(strstr(glob->pattern, "**") && path_below(folder, glob->folder) &&
                 is_left_out(round, folder, glob->folder));
}

static bool may_hold_findings(struct sentry *sentry, const char *folder)
{
        bool may = is_surveyed(sentry, folder) || repository_part_at(sentry, folder);

        list_each (glob, &sentry->plan->watchlist.globs)
                may = may || leads_to_matches(sentry, glob, folder);
        return may;
}

/* No path could name all its files, so it is masked whole, as a survey would have it. Landlock's broker opens
 * nothing whose path is too long. */
static bool is_too_deep(const struct sentry *sentry, const char *folder)
{
        return !sentry->covering.in_place && strlen(folder) + strlen("/") + NAME_MAX >= PATH_MAX;
}

bool folder_matters(void *context, const char *folder)
{
        struct sentry *sentry = context;
        const struct arena outer = begin_inner_round(sentry);
        const bool is_wanted = (!is_too_deep(sentry, folder) && may_hold_findings(sentry, folder) &&
                                scope_enters(sentry->plan, &sentry->round, folder)) ||
                               worktrees_has_folder(sentry, folder);

        end_inner_round(sentry, outer);
        return is_wanted || json_object_get(sentry->folders_on_way, folder);
}

bool folder_has_reflogs(void *context, const char *folder)
{
        const struct arena outer = begin_inner_round(context);
        const bool has = strstr(folder, "/logs") && repository_part_at(context, folder) == PART_LOGS;

        end_inner_round(context, outer);
        return has;
}

/* Where an editor would put a copy of a file that has earned a cover. It keeps its mask until it is gone. */
static bool is_backup(struct sentry *sentry, const char *path)
{
        const string_list originals = originals_of_backup(&sentry->round, path);
        const json_t *covered = sentry->covering.files;

        list_each (original, &originals)
                if (json_object_get(covered, path) || json_object_get(covered, *original))
                        return true;
        return false;
}

/* As in judge_entry of plan/view/workspace.c, a grant of its own shows it. A stage's overlay gives the worker
 * no way to the host's. */
static bool leads_to_a_process(struct sentry *sentry, const char *path)
{
        struct stat status;

        if (sentry->latecomers || lstat(path, &status) < 0 ||
            !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
                return false;
        list_each (rule, &sentry->plan->access.rules)
                if (rule->kind == RULE_SHOW && same(rule->source, path))
                        return false;
        return true;
}

static bool is_of_git(struct sentry *sentry, const char *folder, const char *name, enum watched_kind *kind)
{
        const enum repository_part around = repository_part_at(sentry, folder);

        if (around == PART_LOGS || (around && same(name, "FETCH_HEAD")))
                *kind = WATCHED_LOG;
        else if (around && matches_any(name, "config", "config.worktree"))
                *kind = WATCHED_CONFIG;
        else
                return false;
        return true;
}

bool classify(struct sentry *sentry, struct finding *finding, struct watched_file *file)
{
        const char *path = finding->path, *name = path_name(path),
                   *folder = path_parent(&sentry->round, path);
        const json_t *position = json_object_get(sentry->file_positions, path);
        struct stat status;

        *file = (struct watched_file){ .path = path, .kind = WATCHED_ALWAYS };
        finding->is_too_deep = is_too_deep(sentry, path) && may_hold_findings(sentry, path) &&
                               look_at(&sentry->round, path, &status) && S_ISDIR(status.st_mode);
        list_each (glob, &sentry->plan->watchlist.globs)
                if ((finding->match = match_of(sentry, glob, path)))
                        return true;
        if (finding->is_too_deep)
                return true;
        if (position) {
                *file = sentry->files.items[json_integer_value(position)];
                return true;
        }

        const bool has_default_masks = is_surveyed(sentry, folder);
        if (has_default_masks && leads_to_a_process(sentry, path))
                return true;
        if (has_default_masks && matches_any(name, MASKED_IF_SECRET, FILTERED))
                file->kind = WATCHED_BY_NAME;
        else if (!is_of_git(sentry, folder, name, &file->kind))
                return is_backup(sentry, path);
        file->owner = look_up(&sentry->round, folder, &status) ? status.st_uid : 0;
        return true;
}
