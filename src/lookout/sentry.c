#include "lookout/sentry.h"

#include "base/path.h"
#include "base/untrusted.h"
#include "lookout/authorship.h"
#include "lookout/checkouts.h"
#include "lookout/relevance.h"
#include "lookout/repositories.h"
#include "lookout/scope.h"
#include "lookout/staged.h"
#include "lookout/table.h"
#include "lookout/ways.h"
#include "lookout/worktrees.h"
#include "plan/rejudge.h"
#include "plan/view/mask_names.h"

static void judge(void *context, const char *path);

static bool is_config(enum watched_kind kind)
{
        return kind == WATCHED_CONFIG || kind == WATCHED_CALLERS_CONFIG;
}

static bool matters(struct sentry *sentry, const struct finding *finding, enum watched_kind kind)
{
        /* A config that is filtered or out of sight can still come to name other files. */
        if (plan_hides(sentry->plan, finding->canonical))
                return is_config(kind);
        return is_hosts_file(sentry, finding) &&
               (is_config(kind) || covering_targets(&sentry->covering, finding).count);
}

/* Returns the file's entry, or NULL if it is known already or does not matter. */
static const char *adopt(struct sentry *sentry, struct watched_file file)
{
        struct arena *round = &sentry->round;
        const char *entry = locate_entry(round, file.path);
        const struct finding finding = { entry, .canonical = path_canonical(round, entry) ?: entry };
        const bool is_hosts_link = !same(entry, finding.canonical) && is_hosts_name(sentry, entry);

        if (json_object_get(sentry->file_positions, entry) ||
            !(is_hosts_link || matters(sentry, &finding, file.kind)))
                return NULL;
        list_add(&sentry->arena, &sentry->files,
                 { arena_string(&sentry->arena, file.path), file.kind, .owner = file.owner });
        if (sentry->arena.exhausted)
                return NULL;
        table_put(round, &sentry->file_positions, entry, json_integer((json_int_t)sentry->files.count - 1));
        return entry;
}

static void adopt_all(struct sentry *sentry, const watched_list *files)
{
        string_list entries = { 0 };

        list_each (file, files) {
                const char *entry = adopt(sentry, *file);

                if (entry)
                        list_add(&sentry->round, &entries, entry);
        }
        list_each (entry, &entries) {
                ways_add(sentry, path_parent(&sentry->round, *entry));
                judge(sentry, *entry);
        }
}

/* Says whether that has dealt with the file. */
static bool judge_in_stage(struct sentry *sentry, const struct finding *finding,
                           const struct watched_file *file)
{
        if (!sentry->latecomers || json_object_get(sentry->covering.files, finding->path))
                return false;
        /* An overlay may come to show the host's folder at any time, and no signal tells the mender. */
        if (finding->is_too_deep &&
            covering_targets(&sentry->covering, &(struct finding){ .canonical = finding->path }).count) {
                error_set(first_failure(sentry), 0,
                          "cannot look for what to mask in a new folder that lies too deep: %s",
                          finding->path);
                return true;
        }

        const bool has_secrets_name =
                file->kind == WATCHED_BY_NAME && may_hold_secrets(path_name(finding->path));
        return leave_to_stage(sentry, finding->path,
                              finding->match
                                      ?: has_secrets_name ? finding->path
                                                          : NULL);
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
        if (!same(finding->canonical, finding->path))
                twins_note(sentry, finding->canonical);
        adopt_all(sentry, &judgement.named);
}

static void judge_all(struct sentry *sentry, json_t *paths)
{
        const string_list keys = table_keys(&sentry->round, paths);

        list_each (path, &keys)
                judge(sentry, *path);
}

/* A folder that a glob matches takes one mount for all its files. Landlock needs no mounts, and covers each
 * file. */
static bool can_be_covered(const struct sentry *sentry, const struct finding *finding, enum watched_kind kind,
                           mode_t mode)
{
        if (S_ISDIR(mode))
                return finding->is_too_deep || (finding->match && same(finding->match, finding->canonical) &&
                                                !sentry->covering.in_place);
        return S_ISREG(mode) || (kind == WATCHED_ALWAYS && (S_ISFIFO(mode) || S_ISSOCK(mode)));
}

/* Completes the finding, and says whether its file is to be judged. */
static bool find_file(struct sentry *sentry, struct finding *finding, enum watched_kind kind)
{
        struct arena *round = &sentry->round;
        struct stat status;

        finding->canonical = path_canonical(round, finding->path);
        const bool exists =
                looked_up(round, finding->canonical) && look_up(round, finding->canonical, &status);
        const bool may_be_link = !exists || !same(finding->canonical, finding->path);

        if (may_be_link && is_hosts_name(sentry, finding->path))
                ways_follow_links(sentry, finding->path);
        if (!exists || !can_be_covered(sentry, finding, kind, status.st_mode) ||
            !matters(sentry, finding, kind))
                return false;
        finding->inode = inode_key(round, &status);
        return true;
}

static void judge_file(struct sentry *sentry, const char *path)
{
        struct finding finding = { .path = path };
        struct watched_file file;
        const bool may_earn_cover = classify(sentry, &finding, &file);

        if (may_earn_cover && judge_in_stage(sentry, &finding, &file))
                return;
        if (!may_earn_cover || !find_file(sentry, &finding, file.kind)) {
                covering_set(&sentry->covering, &finding, NULL, first_failure(sentry));
                return;
        }
        sentry->obeyed_may_differ |= is_config(file.kind);
        changes_watch_file(&sentry->changes, path, file.kind != WATCHED_ALWAYS);
        judge_content(sentry, &finding, &file);
}

static bool is_index(struct sentry *sentry, const char *path)
{
        return same(path_name(path), "index") &&
               repository_part_at(sentry, path_parent(&sentry->round, path)) == PART_TOP;
}

static void note_change(void *context, const char *path)
{
        struct sentry *sentry = context;

        sentry->obeyed_may_differ |= vacancies_depend_on(sentry->vacancies, path);
}

static void judge_path(struct sentry *sentry, const char *path)
{
        const char *folder = path_parent(&sentry->round, path);

        if (is_index(sentry, path) && !json_object_get(sentry->covering.files, path)) {
                sentry->index_may_differ = true;
                sentry->obeyed_may_differ |= sentry->vacancies->seats.count > 0;
                /* Git writes a file that it checks out first, and only then says that it is tracked. */
                judge_all(sentry, sentry->covering.files);
        }
        json_object_del(sentry->undecided, path);
        /* If the folder is gone, the way now starts further up. */
        if (json_object_get(sentry->folders_on_way, path))
                ways_add(sentry, path);
        note_change(sentry, path);
        sentry->obeyed_may_differ |= checkouts_has_linked_hook(sentry, path);
        if (worktrees_has_folder(sentry, folder)) {
                worktrees_judge(sentry, folder);
                if (same(path_name(path), "gitdir"))
                        return;
        }
        judge_file(sentry, path);
}

static void judge(void *context, const char *path)
{
        const struct arena outer = begin_inner_round(context);
        const string_list linked = ways_take_linked(context, path);

        judge_path(context, path);
        twins_note(context, path);
        list_each (link, &linked)
                judge_file(context, *link);
        end_inner_round(context, outer);
}

void sentry_open(struct sentry *sentry, struct sentry_setup setup)
{
        *sentry = (struct sentry){
                .plan = setup.plan,
                .latecomers = setup.latecomers,
                .vacancies = setup.vacancies,
                .start = setup.start,
                .twins = NO_TWINS,
                .changes = {
                        .round = &sentry->round,
                        .context = sentry,
                        .enters = folder_matters,
                        .has_reflogs = folder_has_reflogs,
                        .listed = folder_as_listed,
                        .found = judge,
                        .went = note_change,
                        .end = setup.end,
                        .events = -1,
                        .seat = -1,
                },
                .covering = {
                        .plan = setup.plan,
                        .round = &sentry->round,
                        .channel = setup.channel,
                        .in_place = setup.in_place,
                },
        };
}

void sentry_release(struct sentry *sentry)
{
        changes_release(&sentry->changes);
        covering_release(&sentry->covering);
        twins_release(&sentry->twins);
        json_decref(sentry->file_positions);
        json_decref(sentry->folders_on_way);
        json_decref(sentry->folders_to_watch);
        json_decref(sentry->linked_paths);
        json_decref(sentry->masked_links);
        json_decref(sentry->hook_folders);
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

                        if (json_object_get(sentry->folders_on_way, path) ||
                            scope_enters(sentry->plan, &sentry->round, path))
                                changes_catch_up(&sentry->changes, path);
                }
        }
        list_each (glob, &sentry->plan->watchlist.globs)
                if (scope_enters(sentry->plan, &sentry->round, glob->folder))
                        ways_add(sentry, glob->folder);
}

void sentry_begin(struct sentry *sentry)
{
        const struct watchlist *list = &sentry->plan->watchlist;

        changes_open(&sentry->changes);
        list_each (survey, &list->surveys)
                if (scope_enters(sentry->plan, &sentry->round, survey->root))
                        list_add(&sentry->arena, &sentry->surveys,
                                 { survey->root, census_read(&sentry->arena, survey->census) });
        list_each (file, &list->files)
                if (is_masked_link(sentry->plan, file))
                        table_put_text(&sentry->round, &sentry->masked_links, file->path, "");
        adopt_all(sentry, &list->files);
        worktrees_begin(sentry);
        twins_begin(sentry);
        sentry->obeyed_may_differ |= list->own_files.count > 0;
        sentry->index_may_differ = true;
        catch_up(sentry);
}

static void search_again(struct sentry *sentry)
{
        const string_list ways = table_keys(&sentry->round, sentry->folders_on_way);

        sentry->changes.has_lost_events = false;
        twins_catch_up(sentry);
        sentry->obeyed_may_differ = true;
        list_each (survey, &sentry->surveys)
                changes_search(&sentry->changes, survey->root);
        list_each (folder, &ways)
                if (!is_surveyed(sentry, *folder))
                        changes_search(&sentry->changes, *folder);
        judge_all(sentry, sentry->covering.files);
}

/* The work that many changes can share. New folders and new configs can each lead to the other. */
static void settle(struct sentry *sentry)
{
        while ((json_object_size(sentry->folders_to_watch) || sentry->obeyed_may_differ) &&
               !sentry->round.exhausted && !sentry->failure.status) {
                ways_watch(sentry);
                if (sentry->obeyed_may_differ) {
                        sentry->obeyed_may_differ = false;
                        const watched_list files = checkouts_protect_obeyed(sentry);
                        adopt_all(sentry, &files);
                }
        }
        if (sentry->index_may_differ)
                checkouts_check_history(sentry, first_failure(sentry));
        sentry->index_may_differ = false;
}

void sentry_follow_changes(struct sentry *sentry, bool polls)
{
        settle(sentry);
        judge_all(sentry, sentry->undecided);
        changes_hear(&sentry->changes);
        if (sentry->changes.has_lost_events)
                search_again(sentry);
        if (polls)
                changes_poll(&sentry->changes);
        sentry->obeyed_may_differ |= polls && sentry->vacancies->is_undecided;
        settle(sentry);
}

bool sentry_look(struct sentry *sentry, bool polls)
{
        sentry_follow_changes(sentry, polls);
        twins_search(sentry);
        settle(sentry);
        return json_object_size(sentry->changes.unwatched) || json_object_size(sentry->undecided) ||
               sentry->vacancies->is_undecided;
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
