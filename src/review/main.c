/* cloche-stage: reviews and applies a stage for the library. See stage/reviewer.h. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "review/apply.h"
#include "review/report.h"
#include "stage/harmless.h"
#include "stage/reviewer.h"

enum {
        MOST_CONFLICTS_NAMED = 10,
};

/* A worker may leave files that their owner cannot read, or change one in a read-only folder. In a user
 * namespace the modes of one's own files do not count, so none needs changing and restoring. Where the host
 * gives none, such a file is an error. */
static int gain_rights_over_own_files(cloche_error *error)
{
        char users[32], groups[32];

        snprintf(users, sizeof users, "%u %u 1", geteuid(), geteuid());
        snprintf(groups, sizeof groups, "%u %u 1", getegid(), getegid());
        if (geteuid() == 0 || unshare(CLONE_NEWUSER) < 0)
                return 0;
        if ((write_setting(AT_FDCWD, "/proc/self/setgroups", "deny") < 0 ||
             write_setting(AT_FDCWD, "/proc/self/uid_map", users) < 0 ||
             write_setting(AT_FDCWD, "/proc/self/gid_map", groups) < 0) &&
            errno != EPERM && errno != EACCES)
                return fail_errno(error, "cannot enter a user namespace");
        return 0;
}

static int prepare(const char *caller, cloche_error *error)
{
        TRY(gain_rights_over_own_files(error));
        /* Whoever ends the caller means to end its work. */
        if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != strtol(caller, NULL, 10))
                return fail_as(error, CLOCHE_ERROR_CANCELLED, "the caller has gone");
        signal(SIGXFSZ, SIG_IGN);
        umask(0);
        return 0;
}

/* An apply whose caller was just killed may take a while to end, and its rerun must not be refused for that.
 * So applies take turns, by a lock on the first layer's folder that lasts as long as the process. */
static int wait_for_other_applies(const char *name, cloche_error *error)
{
        scoped_stage struct stage stage = NO_STAGE;

        TRY(stage_find(&stage, name, STAGE_READ, error));
        int turn = openat(stage.lock, "0", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (turn >= 0 && flock(turn, LOCK_EX) < 0)
                return fail_errno(error, "cannot lock the stage %s", name);
        return 0;
}

static int fail_on_conflicts(const struct review *review, cloche_error *error)
{
        const char *names = "";

        for (size_t i = 0; i < review->conflicts.count && i <= MOST_CONFLICTS_NAMED; i++)
                names = arena_format(
                        review->arena, "%s%s%s", names, i ? ", " : "",
                        i == MOST_CONFLICTS_NAMED
                                ? "..."
                                : quoted_path(review->arena, "", review->conflicts.items[i].path));
        return fail(error,
                    "nothing was applied: the stage %s conflicts with the host at %.700s; undo the host's "
                    "change, or name "
                    "the other paths",
                    review->stage.name, names);
}

static int run(char **arguments, struct review *review, cloche_error *error)
{
        static struct output output;
        bool applies = same(arguments[REVIEWER_ACTION], "apply");

        output.flags = (unsigned)strtoul(arguments[REVIEWER_FLAGS], NULL, 10);
        TRY(prepare(arguments[REVIEWER_CALLER], error));
        if (applies)
                TRY(wait_for_other_applies(arguments[REVIEWER_NAME], error));
        TRY(stage_find(&review->stage, arguments[REVIEWER_NAME], applies ? STAGE_CHANGE : STAGE_READ, error));
        review->is_in_use = !applies && stage_is_in_use(&review->stage);
        TRY(review_open(review, (const char *const *)arguments + REVIEWER_PATHS, error));
        TRY(applies ? apply(review, error) : review_make(review, error));
        if (output.flags & CLOCHE_STAGE_JSON)
                TRY(report_json(review, !applies, &output, error));
        else if (applies)
                report_apply(review, &output);
        else
                TRY(report_diff(review, &output, error));
        TRY(arena_check(review->arena, 0, error));
        TRY(output_flush(&output, error));
        return applies && review->conflicts.count ? fail_on_conflicts(review, error) : 0;
}

int main(int count, char **arguments)
{
        static struct review review;
        cloche_error outcome = { 0 };

        if (count < REVIEWER_PATHS) {
                fputs("cloche-stage is a helper of `cloche stage`\n", stderr);
                return CLOCHE_STATUS_FAILED;
        }
        if (run(arguments, &review, &outcome) == 0)
                outcome = (cloche_error){ 0 };
        close(REVIEWER_OUTPUT);
        write_all(REVIEWER_ERROR, &outcome, sizeof outcome);
        /* Nothing needs releasing, and the libraries' own clean-up takes time. */
        _exit(outcome.status);
}
