#include "lookout/twins.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/untrusted.h"
#include "lookout/scope.h"
#include "lookout/staged.h"
#include "lookout/table.h"
#include "lookout/ways.h"
#include "plan/rejudge.h"

enum {
        /* No event tells of a folder that brings a link into a grant. So while a name is unknown, the search
         * is repeated after this many times as long as it took, but not more often than every so many
         * milliseconds. */
        RESTS = 200,
        SHORTEST_REST = 100,
        SHORTEST_TURN = 2, /* in milliseconds */
};

static bool is_covered(const struct sentry *sentry, const char *path)
{
        return plan_hides(sentry->plan, path) || json_object_get(sentry->covering.texts, path);
}

/* The host can put another file there by replacing a folder above it. */
static void watch_way(struct sentry *sentry, const char *path)
{
        struct arena *round = &sentry->round;

        for (const char *folder = path_parent(round, path);
             access_grants(&sentry->plan->access, folder) && !round->exhausted;
             folder = path_parent(round, folder))
                if (!changes_watch_move(&sentry->changes, folder, path))
                        ways_add(sentry, path_parent(round, folder));
}

static bool is_still_twin(struct sentry *sentry, const char *path)
{
        struct stat status;

        return look_at(&sentry->round, path, &status) &&
               same(inode_key(&sentry->round, &status), table_text(sentry->twins.inodes, path) ?: "");
}

/* A twin stays covered when its original goes, since it still has the secret. But its name is free for
 * another file. */
static void release_if_gone(struct sentry *sentry, const char *path)
{
        if (!json_object_get(sentry->twins.inodes, path) || is_still_twin(sentry, path))
                return;
        json_object_del(sentry->twins.inodes, path);
        covering_set_twin(&sentry->covering, path, NULL, first_failure(sentry));
        sentry->twins.links_due = 0;
}

static void watch_links(struct sentry *sentry, const char *path)
{
        struct stat status;

        if (look_at(&sentry->round, path, &status)) {
                if (!S_ISREG(status.st_mode))
                        return;
                watch_way(sentry, path);
                /* The search leaves out an empty file, until it is written. */
                changes_watch_file(&sentry->changes, path, !status.st_size);
        }
        /* This look comes after the watch, so that no link falls between the two. */
        if (!look_at(&sentry->round, path, &status))
                ways_add(sentry, path_parent(&sentry->round, path));
        else if (status.st_nlink > 1)
                sentry->twins.links_due = 0;
}

void twins_note(struct sentry *sentry, const char *path)
{
        release_if_gone(sentry, path);
        /* A stage may have had to put off hiding it. */
        if (json_object_get(sentry->twins.inodes, path) && !is_covered(sentry, path))
                leave_to_stage(sentry, path, path);
        if (is_covered(sentry, path))
                watch_links(sentry, path);
}

void twins_catch_up(struct sentry *sentry)
{
        const string_list found = table_keys(&sentry->round, sentry->twins.inodes);

        list_each (cover, &sentry->plan->access.covers)
                if (may_get_twins(sentry->plan, cover))
                        twins_note(sentry, cover->path);
        list_each (twin, &found)
                twins_note(sentry, *twin);
}

void twins_begin(struct sentry *sentry)
{
        struct twins *twins = &sentry->twins;

        if (sentry->covering.in_place) {
                twins->mount_table = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
                twins->mounts_may_differ = looked_up(&sentry->round, twins->mount_table >= 0);
        }
        twins_catch_up(sentry);
}

static void send_cover(struct sentry *sentry, const struct cover *twin)
{
        struct arena *round = &sentry->round;
        const char *present = table_text(sentry->covering.texts, twin->path);
        const bool is_dealt_with = present && (!*present || same(present, twin->content));
        struct stat status;

        if (is_dealt_with || plan_hides(sentry->plan, twin->path) || !look_at(round, twin->path, &status))
                return;
        table_put_text(round, &sentry->twins.inodes, twin->path, inode_key(round, &status));
        if (leave_to_stage(sentry, twin->path, twin->path))
                return;
        covering_set_twin(&sentry->covering, twin->path, twin->content, first_failure(sentry));
        /* That asks for another search, which will tell whether it was moved before its cover came. */
        twins_note(sentry, twin->path);
}

/* A worker can make both the search and the other work long. Each gets half of the time, so that neither
 * holds off the other. */
static bool take_turns(void *context)
{
        struct sentry *sentry = context;
        const uint64_t start = clock_now();

        if (start < sentry->twins.turn_ends)
                return true;

        const struct arena outer = begin_inner_round(sentry);
        sentry_follow_changes(sentry, true);
        end_inner_round(sentry, outer);

        const uint64_t now = clock_now();
        sentry->twins.turn_ends = MAX(deadline_after(SHORTEST_TURN), now + (now - start));
        return !changes_have_ended(&sentry->changes) && !sentry->failure.status;
}

static struct twin_search begin_search(struct sentry *sentry)
{
        struct twin_search search = { .pause = { take_turns, sentry } };
        struct arena *round = &sentry->round;
        const string_list hidden = table_keys(round, sentry->covering.texts);
        const string_list read_only = table_keys(round, sentry->covering.read_only);

        list_each (path, &hidden) {
                const char *content = arena_string(round, table_text(sentry->covering.texts, *path));

                list_add(round, &search.late,
                         { *path, content, .kind = *content ? COVER_CONTENT : COVER_MASK });
        }
        list_each (path, &read_only)
                list_add(round, &search.late, { *path, "", .kind = COVER_READ_ONLY });
        return search;
}

void twins_search(struct sentry *sentry)
{
        struct twins *twins = &sentry->twins;
        const uint64_t start = clock_now();

        if (start < twins->links_due && !twins->mounts_may_differ)
                return;

        const struct arena outer = begin_inner_round(sentry);
        const string_list known = table_keys(&sentry->round, twins->inodes);

        list_each (twin, &known)
                release_if_gone(sentry, *twin);

        struct twin_search search = begin_search(sentry);
        search.for_links = start >= twins->links_due;
        search.for_mounts = twins->mounts_may_differ;
        twins->mounts_may_differ = false;
        twins->turn_ends = deadline_after(SHORTEST_TURN);
        /* A change during the search sets it anew. */
        if (search.for_links)
                twins->links_due = NEVER;

        const cover_list found = find_twins_again(sentry->plan, &sentry->round, &search);
        if (search.has_walked && twins->links_due == NEVER)
                twins->links_due = MAX(deadline_after(SHORTEST_REST), start + RESTS * (clock_now() - start));
        list_each (twin, &found)
                if (twin->kind == COVER_READ_ONLY)
                        covering_protect(&sentry->covering, twin->path, first_failure(sentry));
                else
                        send_cover(sentry, twin);
        end_inner_round(sentry, outer);
}

void twins_release(struct twins *twins)
{
        json_decref(take(twins->inodes));
        close_fd(&twins->mount_table);
}
