/* Finds what a stage did to each of the host's repositories: to its refs, its stash and its index. */
#include "review/review.h"

#include <nettle/sha1.h>

#include "base/file.h"
#include "base/path.h"
#include "base/words.h"
#include "plan/git/config.h"
#include "review/objects.h"
#include "stage/harmless.h"

#define STASH_LOG_LIMIT (16 * MIB)

static const struct pair *pair_in(const struct history *history, const char *name)
{
        const struct overlay *overlay = history->snapshot.overlay;

        return overlay_pair(overlay, tree_join(overlay->lower.arena, history->snapshot.folder, name));
}

static void add_conflict(struct review *review, const struct history *history, const char *name,
                         const char *reason)
{
        list_add(review->arena, &review->conflicts,
                 (struct conflict){ path_join(review->arena, history->shown, name), reason });
}

static bool was_changed(const struct snapshot *snapshot, const ref_list *staged, const char *name)
{
        const struct ref *ref = ref_find(staged, name), *outdated = ref_find(&snapshot->outdated, name);
        const char *value = ref ? ref->value : "";

        /* The host has packed the loose ref that used to cover the stage's old packed one. */
        if (outdated && same(outdated->value, value) && (!ref || ref->is_packed)) {
                const struct pair *loose = overlay_pair(
                        snapshot->overlay, tree_join(&snapshot->stage->arena, snapshot->folder, name));

                if (!loose)
                        return false;
        }
        return !same(value, ref_value(&snapshot->refs, name));
}

/* Git cannot have both refs/heads/a and refs/heads/a/b. */
static void find_clashes(struct review *review, const struct history *history, const ref_list *host)
{
        ref_list news = { 0 };
        const ref_list *changed = &news;

        list_each (ref, &history->refs)
                list_add(review->arena, &news, (struct ref){ ref->name, ref->new, false });

        string_list names = ref_names(review->arena, (const ref_list *[]){ host, changed, NULL });
        list_each (name, &names) {
                if (!*(ref_find(changed, *name) ?: ref_find(host, *name))->value)
                        continue;
                for (const char *above = *name; *(above = tree_parent(review->arena, above));) {
                        const struct ref *other = ref_find(changed, above) ?: ref_find(host, above);

                        if (other && *other->value)
                                add_conflict(review, history, *name, "its name clashes with another ref's");
                }
        }
}

/* The commits would go to one branch, and their files into the checkout of another. */
static void find_left_branch(struct review *review, const struct history *history, const ref_list *host,
                             const ref_list *staged)
{
        const char *head = ref_value(&history->snapshot.refs, "HEAD"), *branch = after(head, SYMBOLIC_REF);
        const bool worker_left = pair_in(history, "HEAD") && was_changed(&history->snapshot, staged, "HEAD");

        if (!branch || worker_left || same(head, ref_value(host, "HEAD")))
                return;
        list_each (ref, &history->refs)
                if (same(ref->name, branch))
                        add_conflict(review, history, "HEAD",
                                     "the host left the branch that the worker moved");
}

static int compare_refs(struct review *review, struct history *history, cloche_error *error)
{
        struct snapshot *snapshot = &history->snapshot;
        ref_list host, staged;

        TRY(snapshot_read_refs(snapshot, error));
        TRY(refs_of_host(snapshot->overlay, snapshot->folder, &host, error));
        TRY(refs_of_stage(snapshot->overlay, snapshot->folder, &staged, error));

        string_list names = ref_names(review->arena, (const ref_list *[]){ &host, &staged, NULL });
        list_each (name, &names) {
                struct ref_change change = { *name, ref_value(&host, *name), ref_value(&staged, *name) };

                if (same(change.old, change.new) || !was_changed(snapshot, &staged, *name))
                        continue;
                if (same(change.new, BROKEN_REF) || (!*change.new &&same(*name, "HEAD")))
                        history->hold = "one of its refs is damaged";
                if (!same(change.old, ref_value(&snapshot->refs, *name)))
                        add_conflict(review, history, *name,
                                     *change.old ? "the host changed it too" : "the host removed it");
                list_add(review->arena, &history->refs, change);
        }
        if (history->refs.count)
                find_clashes(review, history, &host);
        find_left_branch(review, history, &host, &staged);
        return 0;
}

static bool is_log_line(const char *line)
{
        const size_t digits = 2 * SHA1_DIGEST_SIZE;

        return strspn(line, "0123456789abcdef") == digits && line[digits] == ' ' &&
               strspn(line + digits + 1, "0123456789abcdef") == digits && line[2 * digits + 1] == ' ';
}

/* All stashes but the newest are only in the ref's log. */
static int read_stash_log(struct review *review, struct history *history, cloche_error *error)
{
        const struct pair *log = pair_in(history, STASH_LOG);
        scoped_buffer struct buffer text = { 0 }, clean = { 0 };
        bool has_changed = false;

        list_each (ref, &history->refs)
                has_changed |= same(ref->name, STASH_REF) && *ref->new;
        if (!has_changed || !log || !S_ISREG(log->type))
                return 0;
        TRY(tree_read(&history->snapshot.overlay->upper, log->path, STASH_LOG_LIMIT, &text, error));

        string_list lines = split_words(review->arena, buffer_bytes(&text).data, "\n");
        list_each (line, &lines)
                if (is_log_line(*line)) {
                        append_harmless(&clean, bytes_of(*line));
                        buffer_append(&clean, "\n", 1);
                }
        history->stash_log = arena_copy(review->arena, buffer_bytes(&clean));
        return buffer_check(&clean, error);
}

static const char *unknown_format(struct arena *arena, const char *directory)
{
        struct git_config config =
                git_config_read(arena, path_join(arena, repository_common(arena, directory), "config"));

        if (repository_hash_size(arena, directory) != SHA1_DIGEST_SIZE)
                return "only repositories with SHA-1 names can be carried";
        if (!same(git_config_value(&config, "extensions", "refstorage") ?: "files", "files"))
                return "only repositories that keep their refs in files can be carried";
        return NULL;
}

static void locate_objects(struct review *review, struct history *history)
{
        const char *common = repository_common(review->arena, history->snapshot.repository->directory);
        struct snapshot located;

        list_each (area, &review->areas)
                if (snapshot_locate(&located, &area->overlay,
                                    &(struct stage_repository){ .directory = common })) {
                        history->object_area = area;
                        history->object_folder = tree_join(review->arena, located.folder, "objects");
                        return;
                }
        history->hold = "its objects lie outside the stage";
}

static bool holds_secret(struct review *review, const struct history *history)
{
        static const char *const carried[] = { "HEAD", "index", "refs", PACKED_REFS, STASH_LOG };
        const struct overlay *objects = &history->object_area->overlay;

        if (!review->stage.leaks.count)
                return false;
        list_each (pair, &history->snapshot.overlay->pairs)
                for (size_t i = 0; pair->leak && i < COUNT(carried); i++)
                        if (tree_holds(tree_join(review->arena, history->snapshot.folder, carried[i]),
                                       pair->path))
                                return true;
        list_each (object, &history->objects) {
                const struct pair *loose = overlay_pair(objects, loose_path(review->arena, history, object));

                if (loose && loose->leak)
                        return true;
        }
        list_each (pair, &objects->pairs)
                if (pair->leak && history->objects.count && !pair->lower.mode &&
                    ends_with(pair->path, ".pack") && tree_holds(history->object_folder, pair->path))
                        return true;
        return false;
}

static int examine(struct review *review, struct history *history, cloche_error *error)
{
        const struct pair *index = pair_in(history, "index");

        if ((history->hold = unknown_format(review->arena, history->snapshot.repository->directory)))
                return 0;
        TRY(compare_refs(review, history, error));
        TRY(read_stash_log(review, history, error));
        if (index && index->type) {
                history->host_index = index->lower;
                merge_index(review, history);
        }
        if (!history->refs.count && !history->index_changes)
                return 0;
        locate_objects(review, history);
        if (!history->hold)
                TRY(objects_gather(review, history, error));
        if (!history->hold)
                TRY(find_obeyed_change(review, history, error));
        history->has_secret = history->object_area && holds_secret(review, history);
        return 0;
}

static bool is_touched(const struct history *history)
{
        const struct pair *whole = pair_in(history, "");
        /* Such a repository is flagged as a whole. */
        bool is_replaced = whole && (whole->hides || !whole->lower.mode);

        return !is_replaced && !history->snapshot.repository->is_applied &&
               (pair_in(history, "HEAD") || pair_in(history, "index") || pair_in(history, "refs") ||
                pair_in(history, PACKED_REFS) || pair_in(history, "reftable"));
}

static int add_history(struct review *review, const struct snapshot *snapshot, cloche_error *error)
{
        struct history history = { *snapshot,
                                   .shown = from_workspace(review, snapshot->repository->directory) };
        /* A linked worktree's repository lies elsewhere, and goes by the name of the file that points to it.
         */
        const char *name = *history.shown == '/' ? ".git" : history.shown;
        size_t conflicts = review->conflicts.count;

        if (!review_wants(review, name) || !is_touched(&history))
                return 0;
        TRY(examine(review, &history, error));
        if (!history.hold && history.has_secret && !review_names(review, name))
                history.hold = arena_format(review->arena, "they hold a secret; name %s to apply them",
                                            quoted_path(review->arena, "", name));
        if (!history.hold && history.obeyed && !review_names(review, name))
                history.hold = arena_format(
                        review->arena,
                        "they change %s, which is masked or which git runs or obeys; name %s to apply them",
                        quoted_path(review->arena, "", history.obeyed), quoted_path(review->arena, "", name));
        if (history.hold)
                review->conflicts.count = conflicts;
        list_add(review->arena, &review->histories, history);
        return 0;
}

/* A worktree's HEAD is of no use without its repository's branches, nor they without it. So if one is held,
 * both are. */
static void hold_together(struct review *review)
{
        list_each (held, &review->histories)
                list_each (other, &review->histories)
                        if (held->hold && !other->hold && held->object_area &&
                            held->object_area == other->object_area &&
                            same(held->object_folder, other->object_folder))
                                other->hold = held->hold;
}

int find_histories(struct review *review, cloche_error *error)
{
        struct snapshot snapshot;

        list_each (area, &review->areas)
                list_each (repository, &review->stage.repositories)
                        if (snapshot_locate(&snapshot, &area->overlay, repository))
                                TRY(add_history(review, &snapshot, error));
        hold_together(review);
        return 0;
}
