/* Each step leaves a path as the host had it or as the stage has it. What is done is no change any more, so a
 * rerun needs no journal: it makes the review again, and finds the rest. */
#include "review/apply.h"

#include <signal.h>

#include "base/path.h"
#include "review/objects.h"
#include "stage/bases.h"

static struct writer writer_of(const struct review *review)
{
        return (struct writer){ &review->areas.items->overlay.lower, review->temporary };
}

/* Each step counts on those before it, and a disk may store them in any order. */
static int sync_the_host(const struct review *review, cloche_error *error)
{
        list_each (area, &review->areas)
                TRY(writer_sync(&(struct writer){ .tree = &area->overlay.lower }, error));
        return 0;
}

static int bring(const struct review *review, const struct change *change, cloche_error *error)
{
        struct overlay *overlay = &review->areas.items->overlay;
        const struct writer writer = writer_of(review);
        const struct pair *pair = change->pair;
        mode_t permissions = permissions_of(change->upper.mode);
        const char *text = "";

        if (!pair->type || S_ISDIR(pair->lower.mode))
                TRY(writer_check_unchanged(&writer, pair->path, &pair->lower, error));
        if (!pair->type)
                return writer_remove(&writer, pair->path, error);
        /* A file is replaced even for its mode, since it may have another name outside the workspace. */
        if (S_ISDIR(pair->type) && S_ISDIR(pair->lower.mode))
                return writer_set_mode(&writer, pair->path, permissions | (pair->lower.mode & S_ISGID),
                                       error);

        scoped_fd int source =
                S_ISREG(pair->type) ? tree_open_entry(&overlay->upper, pair->path, O_RDONLY) : -1;
        if (S_ISREG(pair->type)
                    ? source < 0
                    : S_ISLNK(pair->type) && tree_read_link(&overlay->upper, pair->path, &text) < 0)
                return tree_fail(&overlay->upper, pair->path, error);
        const struct novelty novelty = {
                .old = pair->lower.mode,
                .mode = pair->type | permissions,
                .owner = change->upper.owner,
                .group = change->upper.group,
                .source = source,
                .content = bytes_of(text),
                .modified = change->has_other_content ? 0 : pair->lower.modified,
                .reviewed = &pair->lower,
        };
        return writer_put(&writer, pair->path, &novelty, error);
}

enum pass {
        PASS_PUT,
        PASS_REMOVE,
        /* Until the rest is done, a rerun must find the rules by which the user was shown the changes. */
        PASS_IGNORE_RULES,
        PASS_FOLDERS, /* those that go, which are empty by now */
        PASS_COUNT,
};

static enum pass pass_of(const struct change *change)
{
        const struct pair *pair = change->pair;

        if (S_ISDIR(pair->type))
                return PASS_PUT;
        if (S_ISDIR(pair->lower.mode))
                return PASS_FOLDERS;
        return same(path_name(pair->path), ".gitignore") ? PASS_IGNORE_RULES
               : pair->type                              ? PASS_PUT
                                                         : PASS_REMOVE;
}

/* Removals come after additions, so that a file that was moved is always somewhere in the workspace. */
static int apply_files(const struct review *review, cloche_error *error)
{
        const struct area *area = review->areas.items;

        for (enum pass pass = 0; pass < PASS_COUNT; pass++) {
                for (size_t i = 0; i < area->changes.count; i++) {
                        const struct change *change =
                                &area->changes.items[pass == PASS_PUT ? i : area->changes.count - 1 - i];

                        if (change->is_chosen && pass_of(change) == pass)
                                TRY(bring(review, change, error));
                }
                TRY(sync_the_host(review, error));
        }
        return 0;
}

static int each_repository(struct review *review,
                           int (*step)(struct review *, struct snapshot *, cloche_error *),
                           cloche_error *error)
{
        struct snapshot snapshot;

        list_each (area, &review->areas)
                list_each (repository, &review->stage.repositories)
                        if (snapshot_locate(&snapshot, &area->overlay, repository))
                                TRY(step(review, &snapshot, error));
        return 0;
}

static int clear_leftovers(struct review *review, cloche_error *error)
{
        struct overlay *overlay = &review->areas.items->overlay;
        const struct writer writer = writer_of(review);

        TRY(overlay_list(overlay, error));
        TRY(writer_remove(&writer, review->temporary, error));
        list_each (pair, &overlay->pairs)
                if (S_ISDIR(pair->lower.mode) && !pair->is_masked)
                        TRY(writer_remove(&writer, tree_join(review->arena, pair->path, review->temporary),
                                          error));
        return each_repository(review, clear_repository, error);
}

/* A signal that asks for an end must not leave git locked. */
static int apply_histories(struct review *review, cloche_error *error)
{
        sigset_t all, before;
        int result = 0;

        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, &before);
        list_each (history, &review->histories)
                if (!history->hold && result == 0)
                        result = apply_history(review, history, error);
        sigprocmask(SIG_SETMASK, &before, NULL);
        return result;
}

static int finish_repository(struct review *review, struct snapshot *snapshot, cloche_error *error)
{
        (void)review;
        return snapshot_finish_applied(snapshot, error);
}

static bool changes_what_is_ignored(const struct review *review)
{
        list_each (history, &review->histories)
                if (!history->hold && history->index_changes)
                        return true;
        list_each (change, &review->areas.items->changes)
                if (change->is_chosen && pass_of(change) == PASS_IGNORE_RULES)
                        return true;
        return false;
}

/* Remembers what the host's rules ignore, because the worker's rules are about to replace them. A rerun must
 * not bring over what the user was never shown. */
static void remember_ignored(struct review *review)
{
        const char *last = NULL;

        list_each (change, &review->areas.items->changes) {
                const struct pair *pair = change->pair;

                if (change->hold == HOLD_IGNORED && change->is_made && !change->is_chosen &&
                    !S_ISDIR(pair->lower.mode) && !(last && tree_holds(last, pair->path)))
                        list_add(review->arena, &review->stage.ignored, last = pair->path);
        }
        list_sort_unique(&review->stage.ignored);
}

static int change_the_host(struct review *review, cloche_error *error)
{
        list_each (history, &review->histories)
                if (!history->hold)
                        TRY(objects_write(review, history, error));
        TRY(apply_files(review, error));
        TRY(apply_histories(review, error));
        return sync_the_host(review, error);
}

static int tidy_the_stage(struct review *review, cloche_error *error)
{
        /* This is stored first: while the stage's refs are only half dropped, they look like changes. */
        list_each (history, &review->histories)
                history->snapshot.repository->is_applied = !history->hold;
        if (review->histories.count)
                TRY(stage_write(&review->stage, error));
        TRY(each_repository(review, finish_repository, error));
        TRY(prune(review->areas.items, error));
        review->stage.is_applying = false;
        return stage_write(&review->stage, error);
}

int apply(struct review *review, cloche_error *error)
{
        struct stage *stage = &review->stage;

        if (stage->is_applying)
                TRY(clear_leftovers(review, error));
        TRY(review_make(review, error));
        if (review->conflicts.count)
                return 0;
        list_each (history, &review->histories)
                if (!history->hold)
                        TRY(check_history(review, history, error));
        /* The bases that a killed launch left open are told from ctimes, which are about to change. */
        if (stage->is_unclosed)
                TRY(bases_store(&review->areas.items->overlay, error));
        if (changes_what_is_ignored(review))
                remember_ignored(review);
        stage->is_applying = true;
        TRY(stage_write(stage, error));
        TRY(stage_sync(stage, error));
        if (change_the_host(review, error) < 0 || tidy_the_stage(review, error) < 0)
                return fail_advising(
                        error,
                        "each file is either old or new, and `cloche stage apply %s` goes on from there",
                        stage->name);
        return 0;
}
