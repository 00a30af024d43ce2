#include "lookout/vacancies.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/untrusted.h"
#include "lookout/authorship.h"
#include "lookout/scope.h"
#include "lookout/table.h"
#include "lookout/ways.h"

enum {
        /* In milliseconds. Git and editors remove a file in order to write it, and the name must stay free
         * for that. */
        GRACE = 200,
        /* For a command of git's that is still at work when the sandbox has ended. */
        PATIENCE = 5000,
        PAUSE = 10,
};

#define INTRUSION "%s came back after git had removed it, so the worker may have made it, and %s obeys it"

/* What the lookout has made in place of a missing path. */
struct placeholder {
        struct file_mark mark;
        int folders; /* how many above it were missing too */
};

/* A path that git or Cloche obeys, in a folder that the worker can write. */
struct seat {
        const char *path;
        bool is_cloches;
        const char *grant; /* the writable one that holds it */
        struct file_mark grant_mark;
        struct placeholder placeholder;
        struct file_mark mark; /* of the last file there that was the host's */
        bool is_tracked;       /* that file */
        bool is_obeyed;        /* still */
        uint64_t deadline;     /* while it is missing: the end of the grace; else 0 */
};

enum occupant {
        NOBODY,
        HOST,
        INTRUDER,
        UNKNOWN, /* until git has finished */
};

static const char *obeyer_of(const struct seat *seat)
{
        return seat->is_cloches ? "Cloche" : "git";
}

/* It has no type if nothing is there. */
static struct file_mark mark_at(struct arena *arena, const char *path)
{
        struct file_mark mark = { 0 };

        looked_up(arena, file_mark_read(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, &mark) == 0);
        return mark;
}

/* If the host moves a granted folder away, the worker goes with it, and cannot reach what takes its place. */
static bool is_in_reach(struct arena *arena, const struct seat *seat)
{
        const struct file_mark mark = mark_at(arena, seat->grant);

        return file_mark_equal(&mark, &seat->grant_mark);
}

/* Linux does not say who made a file. But where git has removed one, it has not put another that it does not
 * track. `seat` follows the host's changes. */
static enum occupant identify(const struct plan *plan, struct arena *arena, struct seat *seat)
{
        const struct file_mark mark = mark_at(arena, seat->path);

        if (!mark.type)
                return NOBODY;

        const bool is_replaced = seat->is_tracked && !file_mark_equal(&mark, &seat->mark);
        const bool is_placeholder =
                is_replaced && S_ISDIR(mark.type) && is_empty_directory(arena, seat->path);
        const struct git_standing git = standing_in_git(plan, arena, seat->path);
        /* Git may have run from start to end since the first look. */
        const struct file_mark now = mark_at(arena, seat->path);

        if (seat->is_tracked && ((is_replaced && git.is_at_work) || !file_mark_equal(&mark, &now)))
                return UNKNOWN;
        if (is_replaced && !is_placeholder && !git.is_tracked)
                return INTRUDER;
        seat->mark = mark;
        seat->is_tracked = git.is_tracked;
        return HOST;
}

/* The nearest folder above `path` that exists. Counts the others in `missing`. */
static const char *existing_parent(struct arena *arena, const char *path, int *missing)
{
        for (path = path_parent(arena, path);
             !look_at(arena, path, &(struct stat){ 0 }) && !same(path, "/") && !arena->exhausted;
             path = path_parent(arena, path))
                ++*missing;
        return path;
}

static bool worker_could_make(struct sentry *sentry, const char *path)
{
        return !only_host_writes(sentry, existing_parent(&sentry->round, path, &(int){ 0 }));
}

static void fill(struct sentry *sentry, const struct reserved *reserved)
{
        const string_list paths = reserve_again(sentry->plan, &sentry->round, reserved);

        list_each (path, &paths)
                if (!only_host_writes(sentry, *path))
                        covering_protect(&sentry->covering, *path, first_failure(sentry));
}

static void put_placeholder(struct sentry *sentry, struct seat *seat, const struct reserved *reserved)
{
        int missing = 0;

        existing_parent(&sentry->round, seat->path, &missing);
        fill(sentry, reserved);
        seat->placeholder.mark = mark_at(&sentry->round, seat->path);
        seat->placeholder.folders = MAX(seat->placeholder.folders, missing);
}

static bool remove_if_empty(struct arena *arena, const char *path)
{
        scoped_fd int folder = open_canonical(AT_FDCWD, path_parent(arena, path));
        struct stat status;

        return folder >= 0 && fstatat(folder, path_name(path), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
               (S_ISDIR(status.st_mode) || !status.st_size) &&
               unlinkat(folder, path_name(path), S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0) == 0;
}

/* The host may be removing the whole checkout, and would fail on what has appeared behind it. */
static void take_placeholder_back(struct arena *arena, const struct seat *seat)
{
        const struct file_mark mark = mark_at(arena, seat->path);
        const char *path = seat->path;

        if (!mark.type || !file_mark_equal(&mark, &seat->placeholder.mark))
                return;
        for (int above = seat->placeholder.folders; remove_if_empty(arena, path) && above; above--)
                path = path_parent(arena, path);
}

static void judge_vacancy(struct sentry *sentry, struct seat *seat, const struct reserved *reserved)
{
        const struct git_standing git = standing_in_git(sentry->plan, &sentry->round, seat->path);
        const bool is_folder = reserved->type == S_IFDIR;
        /* Git takes a folder that is there already, where `mv` or `mkdir` would not. */
        const bool needs_grace = !is_folder || !(git.is_at_work || (seat->is_tracked && !git.is_tracked));
        /* A wrapper's temporary launch file goes whether or not git happens to be at work. */
        const bool may_be_gits = seat->is_tracked || git.is_tracked || (git.is_at_work && !seat->is_cloches);

        seat->deadline = seat->deadline ?: deadline_after(GRACE);
        sentry->vacancies->is_undecided = true;
        if (needs_grace && clock_now() < seat->deadline)
                return;
        seat->deadline = 0;
        if (is_folder || !may_be_gits)
                put_placeholder(sentry, seat, reserved);
        /* Git may have made it after all, or removed the new folder's parent. The next look will tell. */
        else if (!look_at(&sentry->round, seat->path, &(struct stat){ 0 }))
                error_set(first_failure(sentry), 0,
                          "cannot keep %s read-only, which %s obeys: the host has removed it, and an empty "
                          "one would be in git's way; start the worker again",
                          seat->path, obeyer_of(seat));
}

static void judge_seat(struct sentry *sentry, struct seat *seat, const struct reserved *reserved)
{
        const enum occupant occupant = identify(sentry->plan, &sentry->round, seat);

        seat->is_obeyed = true;
        if (occupant == NOBODY && worker_could_make(sentry, seat->path)) {
                judge_vacancy(sentry, seat, reserved);
                return;
        }
        seat->deadline = 0;
        /* In a folder that is read-only, a newcomer is the host's. */
        seat->is_tracked &= !only_host_writes(sentry, path_parent(&sentry->round, seat->path));
        sentry->vacancies->is_undecided |= occupant == UNKNOWN;
        if (occupant == INTRUDER)
                error_set(first_failure(sentry), 0, INTRUSION, seat->path, obeyer_of(seat));
}

/* The host can remove or rename each folder above it too. */
static void watch_way(struct sentry *sentry, const char *path)
{
        struct arena *round = &sentry->round;

        table_put_text(round, &sentry->vacancies->ways, path, "");
        for (path = path_parent(round, path); writable_grant_of(sentry->plan, path) && !round->exhausted;
             path = path_parent(round, path)) {
                table_put_text(round, &sentry->vacancies->ways, path, "");
                ways_add(sentry, path);
        }
        /* It may go before the watches are set. */
        sentry->obeyed_may_differ = true;
}

/* NULL if memory has run out. */
static struct seat *seat_at(struct sentry *sentry, const char *path)
{
        struct vacancies *vacancies = sentry->vacancies;

        list_each (seat, &vacancies->seats)
                if (same(seat->path, path))
                        return seat;

        const char *grant = writable_grant_of(sentry->plan, path);
        list_add(&vacancies->arena, &vacancies->seats,
                 { arena_string(&vacancies->arena, path), .grant = grant,
                   .grant_mark = mark_at(&sentry->round, grant) });
        sentry->round.exhausted |= vacancies->arena.exhausted;
        watch_way(sentry, path);
        return sentry->round.exhausted ? NULL : &vacancies->seats.items[vacancies->seats.count - 1];
}

static void judge_reserved(struct sentry *sentry, const struct reserved *reserved, bool is_cloches)
{
        const bool needs_seat = !sentry->covering.in_place &&
                                writable_grant_of(sentry->plan, reserved->path) &&
                                only_host_writes(sentry, reserved->path);
        struct seat *seat = needs_seat ? seat_at(sentry, reserved->path) : NULL;

        if (!seat || seat->is_obeyed || !is_in_reach(&sentry->round, seat))
                return;
        seat->is_cloches = is_cloches;
        judge_seat(sentry, seat, reserved);
}

void vacancies_judge(struct sentry *sentry, const reserved_list *of_git)
{
        sentry->vacancies->is_undecided = false;
        list_each (seat, &sentry->vacancies->seats)
                seat->is_obeyed = false;
        list_each (item, of_git) {
                /* Git has only just been pointed at it. */
                if (!only_host_writes(sentry, item->path))
                        fill(sentry, item);
                judge_reserved(sentry, item, false);
        }
        list_each (item, &sentry->plan->watchlist.own_files) {
                /* It had gone before the plan could give it a rule. */
                if (!only_host_writes(sentry, item->path))
                        covering_protect(&sentry->covering, item->path, first_failure(sentry));
                judge_reserved(sentry, item, true);
        }
        list_each (seat, &sentry->vacancies->seats)
                if (!seat->is_obeyed) {
                        take_placeholder_back(&sentry->round, seat);
                        *seat = (struct seat){ seat->path, .grant = seat->grant,
                                               .grant_mark = seat->grant_mark };
                }
}

bool vacancies_depend_on(const struct vacancies *vacancies, const char *path)
{
        /* Without these, git obeys nothing. */
        const bool may_be_of_git = ends_with(path, "/.git") || ends_with(path, "/config");

        return json_object_get(vacancies->ways, path) || (vacancies->seats.count && may_be_of_git);
}

static bool has_intruder(const struct plan *plan, struct seat seat, uint64_t deadline)
{
        for (;; usleep(PAUSE * 1000)) {
                scoped(arena_release) struct arena scratch = { 0 };
                const struct file_mark mark = mark_at(&scratch, seat.path);

                if (file_mark_equal(&mark, &seat.mark) || !is_in_reach(&scratch, &seat))
                        return false;

                const enum occupant occupant = identify(plan, &scratch, &seat);
                if (occupant != UNKNOWN || clock_now() >= deadline)
                        return occupant == INTRUDER;
        }
}

/* It is renamed and not removed, since it may be the host's after all. If the worker has put a link on the
 * way, it is that link which goes. */
static int set_aside(const struct seat *seat, cloche_error *error)
{
        scoped(arena_release) struct arena scratch = { 0 };
        scoped_fd int folder = -1;
        const char *entry = seat->path;
        char suffix[9];

        while ((folder = open_canonical(AT_FDCWD, path_parent(&scratch, entry))) < 0 && errno == ELOOP)
                entry = path_parent(&scratch, entry);
        TRY(random_name(suffix, sizeof suffix, error));

        const char *aside = arena_format(&scratch, "%s.untrusted-%s", entry, suffix);
        if (renameat(folder, path_name(entry), folder, path_name(aside)) < 0)
                return fail_as(error, CLOCHE_ERROR_SYSTEM, INTRUSION "; read it before you use it",
                               seat->path, obeyer_of(seat));
        return fail_as(error, CLOCHE_ERROR_SYSTEM, INTRUSION "; it was moved to %s", seat->path,
                       obeyer_of(seat), aside);
}

int vacancies_conclude(const struct vacancies *vacancies, const struct plan *plan, cloche_error *error)
{
        const uint64_t deadline = deadline_after(PATIENCE);
        int result = 0;

        list_each (seat, &vacancies->seats) {
                scoped(arena_release) struct arena scratch = { 0 };

                if (seat->is_cloches)
                        take_placeholder_back(&scratch, seat);
                if (seat->is_tracked && has_intruder(plan, *seat, deadline))
                        result = set_aside(seat, error);
        }
        return result;
}

void vacancies_release(struct vacancies *vacancies)
{
        json_decref(take(vacancies->ways));
        arena_release(&vacancies->arena);
}
