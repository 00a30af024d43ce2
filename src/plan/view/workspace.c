/* What is hidden by default at any depth of the workspace: files of secrets, sockets and FIFOs. */
#include "plan/view/guards.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/path.h"
#include "base/untrusted.h"
#include "plan/steps.h"
#include "plan/survey/survey.h"
#include "plan/view/in_sight.h"
#include "plan/view/mask_names.h"
#include "plan/view/view.h"
#include "plan/view/watching.h"
#include "secret/content.h"

#define GIT_CONFIG "config"
#define BACKUP_BY_HAND ".bak"

/* Whose files root's worker has in the workspace. */
static uid_t workers_owner(struct planner *planner)
{
        const struct plan *plan = planner->plan;
        struct stat workspace;

        if (plan->user.given)
                return plan->user.uid;
        return geteuid() == 0 && look_up(planner->arena, plan->workspace, &workspace) ? workspace.st_uid
                                                                                      : geteuid();
}

/* A file that has earned a default mask, unless the worker can read the same file in another folder. */
struct suspect {
        const char *path;
        const char *filtered; /* NULL if it is to be masked whole */
        struct stat status;
};

struct findings {
        LIST(struct suspect) suspects;
        sighted_list in_sight;
};

/* A link may lead to what the sandbox does not show, and an editor's copy is yet to be masked along with its
 * original. */
static void note_as_visible(struct planner *planner, struct findings *findings, const char *entry,
                            const char *path, const struct stat *status)
{
        if (same(entry, path) && !matches_any(path_name(path), BACKUPS) &&
            may_copy_out(status->st_mode & S_IROTH, status->st_uid, workers_owner(planner)))
                sight_add(planner->arena, &findings->in_sight, path, status);
}

/* `entry` is where it was found, which may be a link. */
static void judge_file(struct planner *planner, struct findings *findings, const char *entry,
                       const char *path, const struct stat *status)
{
        const char *name = path_name(entry), *clean = NULL;

        if (matches_any(name, TEMPLATES) || view_grants(&planner->view, path, RANK_READ)) {
                note_as_visible(planner, findings, entry, path, status);
                return;
        }

        const uid_t owner = matches_any(name, FILTERED) ? workers_owner(planner) : 0;
        watchlist_add(&planner->view, (struct watched_file){ entry, WATCHED_BY_NAME, owner, path });
        if (!status->st_size)
                return;
        const bool is_harmless =
                !matches_any(name, ALWAYS_MASKED) && !(clean = file_without_secrets(planner->arena, path));
        if (is_harmless || git_tracks(planner, path)) {
                note_as_visible(planner, findings, entry, path, status);
                return;
        }

        /* Through a link, the filter could replace a stricter one, such as that of git's config. */
        const bool is_filtered = matches_any(name, FILTERED) && matches_any(path_name(path), FILTERED) &&
                                 may_copy_out(status->st_mode & S_IROTH, status->st_uid, owner);
        list_add(planner->arena, &findings->suspects, { path, is_filtered ? clean : NULL, *status });
}

void judge_by_name(struct planner *planner, const char *entry)
{
        const char *path = view_locate(&planner->view, entry);
        struct findings findings = { 0 };
        struct stat status;

        if (path && look_up(planner->arena, path, &status) && S_ISREG(status.st_mode))
                judge_file(planner, &findings, entry, path, &status);
        list_each (suspect, &findings.suspects)
                if (!sight_had_content(&planner->view, suspect->path))
                        hide_by_default(planner, suspect->path, suspect->filtered);
}

static void hide_suspects(struct planner *planner, struct findings *findings)
{
        string_list paths = { 0 };

        list_each (suspect, &findings->suspects)
                list_add(planner->arena, &paths, suspect->path);
        if (paths.count)
                sight_settle(planner, &findings->in_sight, paths);
        list_each (suspect, &findings->suspects)
                if (!sight_has_original(&planner->view, &findings->in_sight, suspect->path, &suspect->status))
                        hide_by_default(planner, suspect->path, suspect->filtered);
        list_sort_unique(&planner->view.watchlist.seen);
}

/* A socket's file that has lost its server can never get another: the next one must remove it first. The
 * kernel refuses a datagram socket's connect only then, and a live server notices nothing of the attempt. */
static bool is_stale_socket(const char *path)
{
        scoped_fd int file = open_canonical(AT_FDCWD, path);
        scoped_fd int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        struct sockaddr_un address = { .sun_family = AF_UNIX };

        /* The path itself may be too long for an address. */
        snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", file);
        return file >= 0 && probe >= 0 && connect(probe, (struct sockaddr *)&address, sizeof address) < 0 &&
               errno == ECONNREFUSED;
}

static bool leads_to_a_process(const char *path, const struct stat *status)
{
        return S_ISFIFO(status->st_mode) || (S_ISSOCK(status->st_mode) && !is_stale_socket(path));
}

/* Workers make NAME.bak too, so that name counts only here, where a file's content decides. */
static bool is_backup_of(const char *name, const char *const *patterns)
{
        scoped(arena_release) struct arena scratch = { 0 };
        string_list originals = originals_of_backup(&scratch, name);

        if (ends_with(name, BACKUP_BY_HAND))
                list_add(&scratch, &originals,
                         arena_copy(&scratch, (struct bytes){ name, strlen(name) - strlen(BACKUP_BY_HAND) }));
        list_each (original, &originals)
                if (matches_one_of(*original, patterns))
                        return true;
        return scratch.exhausted;
}

/* An editor's copy can hold a secret that its original has lost, or outlast it. */
static bool is_surveyed(const char *name)
{
        return matches_any(name, ".git", MASKED_IF_SECRET, FILTERED) ||
               is_backup_of(name, (const char *const[]){ MASKED_IF_SECRET, FILTERED, GIT_CONFIG, NULL });
}

static bool is_backup_of_other_config(struct arena *arena, const char *entry)
{
        return is_backup_of(path_name(entry), (const char *const[]){ GIT_CONFIG, NULL }) &&
               !same(path_name(path_parent(arena, entry)), ".git");
}

static void judge_entry(struct planner *planner, struct findings *findings, const char *entry)
{
        const char *name = path_name(entry), *path;
        struct stat status;

        if (same(name, ".git")) {
                list_add(planner->arena, &planner->git.nested, path_parent(planner->arena, entry));
                return;
        }
        const bool exists =
                (path = view_locate(&planner->view, entry)) && look_up(planner->arena, path, &status);

        /* A link that leads to no file yet can come to, without any change in its own folder. */
        if (may_hold_secrets(name) && (!exists || (!S_ISREG(status.st_mode) && !same(entry, path))))
                watchlist_add(&planner->view,
                              (struct watched_file){ entry, WATCHED_BY_NAME, workers_owner(planner), NULL });
        if (!exists)
                return;
        /* A directory called .env is a virtual environment. */
        if (S_ISREG(status.st_mode) && !is_backup_of_other_config(planner->arena, entry))
                judge_file(planner, findings, entry, path, &status);
        else if (!view_names(&planner->view, path) && leads_to_a_process(path, &status))
                hide_by_default(planner, path, NULL);
}

static bool shows_anything_below(const struct view *view, const char *folder)
{
        list_each (grant, &view->placements) {
                const char *below =
                        grant->rule.kind == RULE_SHOW ? path_below(grant->rule.source, folder) : NULL;

                if (below && *below && grant->rank > RANK_SYSTEM)
                        return true;
        }
        return false;
}

/* What could not be searched must not be reached. An earlier worker may have locked a folder of the caller's,
 * for this one to unlock it or to guess the names in it. */
static int judge_closed_folder(struct planner *planner, const char *path, cloche_error *error)
{
        struct stat status;

        if (!look_up(planner->arena, path, &status))
                return 0;
        bool is_own = status.st_uid == geteuid();
        if (same(path, planner->plan->workspace) || (is_own && shows_anything_below(&planner->view, path)))
                return fail(error,
                            "cannot look for .env files to mask in %s; make it accessible with chmod u+rx",
                            path);
        if (access(path, X_OK) < 0) {
                if (is_own)
                        view_cover(&planner->view, path, COVER_READ_ONLY, NULL);
        } else if (is_own) {
                view_cover(&planner->view, path, COVER_MASK, NULL);
        } else if (!view_names(&planner->view, path)) {
                hide_by_default(planner, path, NULL);
        }
        return 0;
}

static string_list unseen_folders(struct planner *planner)
{
        /* With / as the workspace, these are the sandbox's own. */
        static const char *const replaced[] = { "/dev", "/proc", "/sys" };
        string_list folders = { 0 };

        for (size_t i = 0; same(planner->plan->workspace, "/") && i < COUNT(replaced); i++)
                list_add(planner->arena, &folders, replaced[i]);
        /* What the worker keeps there is its own. */
        if (planner->plan->state)
                list_add(planner->arena, &folders, planner->plan->state);
        list_each (cover, &planner->view.covers)
                if (cover->kind == COVER_MASK && S_ISDIR(cover->mark.type) &&
                    !shows_anything_below(&planner->view, cover->path))
                        list_add(planner->arena, &folders, cover->path);
        return folders;
}

int mask_in_workspace(struct planner *planner, cloche_error *error)
{
        static const char *const patterns[] = { ".git",  MASKED_IF_SECRET, FILTERED, GIT_CONFIG,
                                                BACKUPS, BACKUP_BY_HAND,   NULL };
        struct view *view = &planner->view;
        const struct rule *bind = bind_holding(view, planner->plan->workspace);
        struct survey survey = { planner->plan->workspace,
                                 is_surveyed,
                                 patterns,
                                 .skipped = unseen_folders(planner),
                                 .takes_census = planner->spec->stage || (bind && !bind->writable),
                                 .marks_names = planner->spec->stage };
        struct findings findings = { 0 };

        survey_run(planner->arena, &survey);
        view->stage.census = survey.census;
        view->watchlist.skipped = survey.skipped;
        list_add(planner->arena, &view->watchlist.surveys, { survey.root, survey.census });
        list_each (folder, &survey.closed)
                TRY(judge_closed_folder(planner, *folder, error));
        list_each (entry, &survey.files)
                judge_entry(planner, &findings, *entry);
        hide_suspects(planner, &findings);
        return 0;
}

static void mask_backup(struct planner *planner, const char *path)
{
        struct view *view = &planner->view;
        struct stat status;

        if (look_at(planner->arena, path, &status) && S_ISREG(status.st_mode) && status.st_size &&
            bind_holding(view, path) && !view_grants(view, path, RANK_READ) &&
            !git_has_content(planner, path))
                hide_by_default(planner, arena_string(planner->arena, path), NULL);
}

void mask_backups(struct planner *planner)
{
        for (size_t i = 0, count = planner->view.covers.count; i < count; i++) {
                const struct cover cover = planner->view.covers.items[i];
                scoped(arena_release) struct arena scratch = { 0 };

                if (cover.kind == COVER_READ_ONLY || !S_ISREG(cover.mark.type))
                        continue;
                const string_list backups = backups_of(&scratch, cover.path);
                list_each (path, &backups)
                        mask_backup(planner, *path);
                planner->arena->exhausted |= scratch.exhausted;
        }
}
