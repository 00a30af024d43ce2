#include "lookout/sentry.h"

#include "base/path.h"
#include "base/untrusted.h"
#include "lookout/repositories.h"
#include "lookout/scope.h"
#include "lookout/table.h"
#include "plan/rejudge.h"
#include "plan/survey/survey.h"
#include "plan/view/mask_names.h"

static void judge(void *context, const char *path);

/* One round can go through a whole tree, so what each path needs is released at once. */
static struct arena begin_inner_round(struct sentry *sentry)
{
        const struct arena outer = sentry->round;

        sentry->round = (struct arena){ 0 };
        return outer;
}

static void end_inner_round(struct sentry *sentry, struct arena outer)
{
        outer.exhausted |= sentry->round.exhausted;
        outer.trouble = outer.trouble ?: sentry->round.trouble;
        arena_release(&sentry->round);
        sentry->round = outer;
}

/* The innermost. */
static const struct listed_root *survey_of(const struct sentry *sentry, const char *path)
{
        const struct listed_root *holder = NULL;

        list_each (survey, &sentry->surveys)
                if (path_below(path, survey->root) && (!holder || path_below(survey->root, holder->root)))
                        holder = survey;
        return holder;
}

static const struct census_folder *listed(void *context, const char *folder)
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

static bool is_surveyed(struct sentry *sentry, const char *folder)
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

static bool enters(void *context, const char *folder)
{
        struct sentry *sentry = context;
        const struct arena outer = begin_inner_round(sentry);
        bool is_wanted = is_surveyed(sentry, folder) || repository_part_at(sentry, folder);

        list_each (glob, &sentry->plan->watchlist.globs)
                is_wanted = is_wanted || leads_to_matches(sentry, glob, folder);
        is_wanted = is_wanted && scope_enters(sentry->plan, &sentry->round, folder);
        end_inner_round(sentry, outer);
        return is_wanted || json_object_get(sentry->ways, folder);
}

static bool has_reflogs(void *context, const char *folder)
{
        const struct arena outer = begin_inner_round(context);
        const bool has = strstr(folder, "/logs") && repository_part_at(context, folder) == PART_LOGS;

        end_inner_round(context, outer);
        return has;
}

/* Where an editor would put a copy of a file that has earned a cover. It keeps its mask until it is gone. */
static bool is_backup(struct sentry *sentry, const char *path)
{
        const size_t ending = backup_ending(path);
        const json_t *covered = sentry->covering.files;

        return ending &&
               (json_object_get(covered, path) ||
                json_object_get(covered,
                                arena_copy(&sentry->round, (struct bytes){ path, strlen(path) - ending })));
}

/* As in the plan, a grant of its own shows it. A stage's overlay gives the worker no way to the host's. */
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

/* Says whether the path could earn a cover at all. */
static bool classify(struct sentry *sentry, struct finding *finding, struct watched_file *file)
{
        const char *path = finding->path, *name = path_name(path),
                   *folder = path_parent(&sentry->round, path);
        const json_t *number = json_object_get(sentry->numbers, path);
        struct stat status;

        *file = (struct watched_file){ path, .kind = WATCHED_MATCH };
        list_each (glob, &sentry->plan->watchlist.globs)
                if ((finding->match = match_of(sentry, glob, path)))
                        return true;
        if (number) {
                *file = sentry->files.items[json_integer_value(number)];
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

/* The same path with a canonical folder, as far as that exists. */
static const char *locate_entry(struct arena *arena, const char *path)
{
        const char *folder = path_parent(arena, path), *canonical = path_canonical(arena, folder);

        if (!canonical && !same(folder, "/") && !arena->exhausted)
                canonical = locate_entry(arena, folder);
        return path_join(arena, canonical ?: "/", path_name(path));
}

/* Watches the nearest of a folder and its parents that exists, and notes the way from there. */
static void watch_way_to(struct sentry *sentry, const char *folder)
{
        struct arena *round = &sentry->round;

        for (; !same(folder, "/") && !round->exhausted; folder = path_parent(round, folder)) {
                table_put_text(round, &sentry->ways, folder, "");
                if (access(folder, F_OK) == 0)
                        break;
        }
        if (!listed(sentry, folder))
                changes_catch_up(&sentry->changes, folder);
}

/* A filtered config can still come to name other files. */
static bool matters(struct sentry *sentry, const struct finding *finding, enum watched_kind kind)
{
        if (plan_hides(sentry->plan, finding->canonical))
                return kind == WATCHED_CONFIG || kind == WATCHED_CALLERS_CONFIG;
        return scope_has_file(sentry->plan, &sentry->round, finding->path) &&
               scope_has_file(sentry->plan, &sentry->round, finding->canonical) &&
               covering_reaches(&sentry->covering, finding);
}

/* Returns the file's entry, or NULL if it is known already or does not matter. */
static const char *adopt(struct sentry *sentry, struct watched_file file)
{
        struct arena *round = &sentry->round;
        const char *entry = locate_entry(round, file.path);
        const struct finding finding = { entry, .canonical = path_canonical(round, entry) ?: entry };

        if (json_object_get(sentry->numbers, entry) || !matters(sentry, &finding, file.kind))
                return NULL;
        list_add(&sentry->arena, &sentry->files,
                 { arena_string(&sentry->arena, file.path), file.kind, .owner = file.owner });
        if (sentry->arena.exhausted)
                return NULL;
        table_put(round, &sentry->numbers, entry, json_integer((json_int_t)sentry->files.count - 1));
        return entry;
}

static void adopt_all(struct sentry *sentry, const watched_list *files)
{
        string_list entries = { 0 }, folders = { 0 };

        list_each (file, files) {
                const char *entry = adopt(sentry, *file);

                if (entry) {
                        list_add(&sentry->round, &entries, entry);
                        list_add(&sentry->round, &folders, path_parent(&sentry->round, entry));
                }
        }
        list_sort_unique(&folders);
        list_each (folder, &folders)
                watch_way_to(sentry, *folder);
        list_each (entry, &entries)
                judge(sentry, *entry);
}

static cloche_error *first_failure(struct sentry *sentry)
{
        return sentry->failure.status ? NULL : &sentry->failure;
}

/* Says whether that has dealt with the file. */
static bool leave_to_stage(struct sentry *sentry, const struct finding *finding,
                           const struct watched_file *file)
{
        struct latecomers *latecomers = sentry->latecomers;

        if (!latecomers || json_object_get(sentry->covering.files, finding->path))
                return false;
        if (!(finding->match ||
              (file->kind == WATCHED_BY_NAME && may_hold_secrets(path_name(finding->path)))) ||
            !latecomers_is_new(latecomers, finding->match ?: finding->path))
                return latecomers_has_own(latecomers, finding->path);

        const enum hiding hiding = latecomers_hide(latecomers, finding->path);
        if (hiding == HIDING_POSTPONED)
                table_put_text(&sentry->round, &sentry->undecided, finding->path, "");
        return hiding != HIDING_FAILED;
}

static void judge_content(struct sentry *sentry, const struct finding *finding,
                          const struct watched_file *file)
{
        struct arena *round = &sentry->round;
        const struct judgement judgement = judge_again(sentry->plan, round, file, finding->canonical);

        if (round->exhausted || round->trouble)
                return;
        covering_set(&sentry->covering, finding,
                     plan_hides(sentry->plan, finding->canonical) ? NULL : judgement.content,
                     first_failure(sentry));
        adopt_all(sentry, &judgement.named);
}

static void judge_all(struct sentry *sentry, json_t *paths)
{
        const string_list keys = table_keys(&sentry->round, paths);

        list_each (path, &keys)
                judge(sentry, *path);
}

/* A folder that a glob matches takes one mount for all its files. Landlock's covers hold for files only. */
static bool can_be_covered(const struct sentry *sentry, const struct finding *finding, enum watched_kind kind,
                           mode_t mode)
{
        if (S_ISDIR(mode))
                return finding->match && same(finding->match, finding->canonical) &&
                       !sentry->covering.in_place;
        return S_ISREG(mode) || (kind == WATCHED_MATCH && (S_ISFIFO(mode) || S_ISSOCK(mode)));
}

static bool is_index(struct sentry *sentry, const char *path)
{
        return same(path_name(path), "index") &&
               repository_part_at(sentry, path_parent(&sentry->round, path)) == PART_TOP;
}

static void judge_path(struct sentry *sentry, const char *path)
{
        struct finding finding = { .path = path };
        struct watched_file file;
        struct stat status;

        /* Git writes a file that it checks out first, and only then says that it is tracked. */
        if (is_index(sentry, path) && !json_object_get(sentry->covering.files, path))
                judge_all(sentry, sentry->covering.files);
        json_object_del(sentry->undecided, path);
        if (!classify(sentry, &finding, &file)) {
                covering_set(&sentry->covering, &finding, NULL, first_failure(sentry));
                return;
        }
        if (leave_to_stage(sentry, &finding, &file))
                return;
        finding.canonical = path_canonical(&sentry->round, path);
        if (!looked_up(&sentry->round, finding.canonical) ||
            !look_up(&sentry->round, finding.canonical, &status) ||
            !can_be_covered(sentry, &finding, file.kind, status.st_mode) ||
            !matters(sentry, &finding, file.kind)) {
                covering_set(&sentry->covering, &finding, NULL, first_failure(sentry));
                return;
        }
        finding.inode =
                arena_format(&sentry->round, "%ju %ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
        changes_watch_file(&sentry->changes, path, file.kind != WATCHED_MATCH);
        judge_content(sentry, &finding, &file);
}

static void judge(void *context, const char *path)
{
        const struct arena outer = begin_inner_round(context);

        judge_path(context, path);
        end_inner_round(context, outer);
}

void sentry_open(struct sentry *sentry, const struct plan *plan, struct latecomers *latecomers, int channel,
                 int end)
{
        *sentry = (struct sentry){
                .plan = plan,
                .latecomers = latecomers,
                .changes = { &sentry->round, sentry, enters, has_reflogs, listed, judge, end, .events = -1,
                             .seat = -1 },
                .covering = { .plan = plan, .round = &sentry->round, .channel = channel },
        };
}

void sentry_release(struct sentry *sentry)
{
        changes_release(&sentry->changes);
        covering_release(&sentry->covering);
        json_decref(sentry->numbers);
        json_decref(sentry->ways);
        json_decref(sentry->undecided);
        arena_release(&sentry->round);
        arena_release(&sentry->arena);
}

static void catch_up(struct sentry *sentry)
{
        list_each (survey, &sentry->surveys) {
                if (!survey->folders.count)
                        changes_search(&sentry->changes, survey->root);
                list_each (folder, &survey->folders) {
                        const char *path = path_join(&sentry->round, survey->root, folder->path);

                        if (json_object_get(sentry->ways, path) ||
                            scope_enters(sentry->plan, &sentry->round, path))
                                changes_catch_up(&sentry->changes, path);
                }
        }
        list_each (glob, &sentry->plan->watchlist.globs)
                if (scope_enters(sentry->plan, &sentry->round, glob->folder))
                        watch_way_to(sentry, glob->folder);
}

void sentry_begin(struct sentry *sentry)
{
        const struct watchlist *list = &sentry->plan->watchlist;

        changes_open(&sentry->changes);
        list_each (survey, &list->surveys)
                if (scope_enters(sentry->plan, &sentry->round, survey->root))
                        list_add(&sentry->arena, &sentry->surveys,
                                 { survey->root, census_read(&sentry->arena, survey->census) });
        adopt_all(sentry, &list->files);
        catch_up(sentry);
}

static void search_again(struct sentry *sentry)
{
        const string_list ways = table_keys(&sentry->round, sentry->ways);

        sentry->changes.has_lost_events = false;
        list_each (survey, &sentry->surveys)
                changes_search(&sentry->changes, survey->root);
        list_each (folder, &ways)
                if (!is_surveyed(sentry, *folder))
                        changes_search(&sentry->changes, *folder);
        judge_all(sentry, sentry->covering.files);
}

bool sentry_look(struct sentry *sentry, bool polls)
{
        judge_all(sentry, sentry->undecided);
        changes_hear(&sentry->changes);
        if (sentry->changes.has_lost_events)
                search_again(sentry);
        if (polls)
                changes_poll(&sentry->changes);
        return json_object_size(sentry->changes.unwatched) || json_object_size(sentry->undecided);
}

int sentry_end_round(struct sentry *sentry, cloche_error *error)
{
        if (sentry->latecomers)
                TRY(latecomers_note(sentry->latecomers, error));
        if (sentry->failure.status)
                return fail_with(error, &sentry->failure);
        TRY(arena_check(&sentry->arena, arena_check(&sentry->round, 0, error), error));
        arena_release(&sentry->round);
        return 0;
}
