/* Writes refs and the index under git's own locks. Ours are links that name the stage, so that a rerun can
 * tell one that a killed apply has left from one of git's. */
#include "review/apply.h"

#include <time.h>

#include "base/file.h"
#include "base/path.h"
#include "base/span.h"
#include "review/writer.h"

#define NO_OBJECT "0000000000000000000000000000000000000000"
#define FILE_LIMIT (1024 * MIB)

struct update {
        struct review *review;
        const struct history *history;
        struct writer writer;
        string_list locks;
};

static struct update update_of(struct review *review, const struct history *history)
{
        return (struct update){ review, history,
                                .writer = { &history->snapshot.overlay->lower, review->temporary } };
}

static const char *path_of(const struct update *update, const char *prefix, const char *name,
                           const char *suffix)
{
        struct arena *arena = update->review->arena;

        return tree_join(arena, update->history->snapshot.folder,
                         arena_format(arena, "%s%s%s", prefix, name, suffix));
}

static int put(const struct update *update, const char *path, struct bytes content, cloche_error *error)
{
        return writer_put_for_git(&update->writer, path, content, &(struct git_file){ 0 }, error);
}

static int fail_locked(const struct update *update, const char *path, cloche_error *error)
{
        error_set(error, 0,
                  "git has locked %s/%s; try again when it has finished, or remove that file if no git runs",
                  update->writer.tree->path, path);
        return -1;
}

static int lock(struct update *update, const char *name, cloche_error *error)
{
        const char *path = path_of(update, "", name, ".lock");

        if (writer_put_for_git(&update->writer, path, bytes_of(update->review->temporary),
                               &(struct git_file){ .is_link = true }, error) < 0)
                return error->number == EEXIST ? fail_locked(update, path, error) : -1;
        list_add(update->review->arena, &update->locks, path);
        return 0;
}

/* A lock that stays fails the apply, so that the next one clears it away. */
static void unlock(struct update *update)
{
        while (update->locks.count)
                if (writer_remove(&update->writer, update->locks.items[--update->locks.count], NULL) < 0)
                        update->review->arena->trouble = errno;
}

static int check_unlocked(const struct update *update, const char *name, cloche_error *error)
{
        const char *path = path_of(update, "", name, ".lock");
        struct facts facts;

        TRY(facts_of(update->writer.tree, path, &facts, error));
        return facts.mode ? fail_locked(update, path, error) : 0;
}

int check_history(struct review *review, const struct history *history, cloche_error *error)
{
        const struct update update = update_of(review, history);

        if (history->index_changes)
                TRY(check_unlocked(&update, "index", error));
        list_each (ref, &history->refs) {
                TRY(check_unlocked(&update, ref->name, error));
                if (!*ref->new)
                        TRY(check_unlocked(&update, PACKED_REFS, error));
        }
        return 0;
}

static int fail_overtaken(const struct update *update, const char *name, cloche_error *error)
{
        return fail(error, "the host has just changed %s/%s", update->history->shown, name);
}

static int compare_name(const void *name, const void *ref)
{
        return strcmp(name, ((const struct ref_change *)ref)->name);
}

/* A line of a tag is followed by one with what it points to. */
static int unpack_removed(const struct update *update, cloche_error *error)
{
        const char *path = path_of(update, "", PACKED_REFS, "");
        const struct history *history = update->history;
        scoped_buffer struct buffer old = { 0 }, new = { 0 };
        bool is_removed = false;

        TRY(tree_read(update->writer.tree, path, FILE_LIMIT, &old, error));
        for (const char *line = buffer_bytes(&old).data, *end; *line; line = end + !!*end) {
                end = strchrnul(line, '\n');
                if (*line != '^') {
                        const char *name =
                                arena_copy(update->review->arena,
                                           between(skip_over(skip_to(line, end, " "), end, " "), end));
                        const struct ref_change *ref = bsearch(name, history->refs.items, history->refs.count,
                                                               sizeof *ref, compare_name);

                        is_removed = ref && !*ref->new;
                }
                if (!is_removed)
                        buffer_append(&new, line, (size_t)(end + !!*end - line));
        }
        TRY(buffer_check(&new, error));
        return new.size == old.size ? 0 : put(update, path, buffer_bytes(&new), error);
}

/* So `git reflog` can undo an apply. */
static int log_ref(const struct update *update, const struct ref_change *ref, cloche_error *error)
{
        const char *path = path_of(update, "logs/", ref->name, "");
        scoped_buffer struct buffer log = { 0 };

        if (same(ref->name, STASH_REF) && update->history->stash_log)
                return put(update, path, bytes_of(update->history->stash_log), error);
        if (after(ref->name, "refs/tags/") || after(ref->new, SYMBOLIC_REF))
                return 0;
        TRY(tree_read(update->writer.tree, path, FILE_LIMIT, &log, error));
        buffer_format(&log, "%s %s Cloche <> %lld +0000\tcloche stage apply %s\n",
                      *ref->old && !after(ref->old, SYMBOLIC_REF) ? ref->old : NO_OBJECT, ref->new,
                      (long long)time(NULL), update->review->stage.name);
        TRY(buffer_check(&log, error));
        return put(update, path, buffer_bytes(&log), error);
}

/* A new ref may take the name of a folder that held others. */
static void remove_empty_folder(const struct update *update, const char *path)
{
        struct tree *tree = update->writer.tree;
        struct tree listing = { .arena = tree->arena, .path = tree->path, .root = tree->root };
        struct facts facts;

        if (facts_of(tree, path, &facts, NULL) < 0 || !S_ISDIR(facts.mode) ||
            tree_list(&listing, path, NULL) < 0)
                return;
        for (size_t i = listing.entries.count; i--;)
                if (S_ISDIR(listing.entries.items[i].type))
                        writer_remove(&update->writer, listing.entries.items[i].path, NULL);
        writer_remove(&update->writer, path, NULL);
}

static int write_ref(const struct update *update, const struct ref_change *ref, cloche_error *error)
{
        const char *path = path_of(update, "", ref->name, ""), *log = path_of(update, "logs/", ref->name, "");

        remove_empty_folder(update, path);
        remove_empty_folder(update, log);
        if (!*ref->new) {
                TRY(writer_remove(&update->writer, log, error));
                return writer_remove(&update->writer, path, error);
        }
        TRY(log_ref(update, ref, error));
        return put(update, path, bytes_of(arena_format(update->review->arena, "%s\n", ref->new)), error);
}

/* A loose ref is removed after the packed one that it covers, so that the packed value never comes back. */
static int write_refs(struct update update, bool removes, cloche_error *error)
{
        scoped(unlock) struct update locked = update;
        const struct snapshot *snapshot = &update.history->snapshot;
        ref_list host;

        list_each (ref, &update.history->refs)
                if (!*ref->new == removes)
                        TRY(lock(&locked, ref->name, error));
        if (!locked.locks.count)
                return 0;
        if (removes)
                TRY(lock(&locked, PACKED_REFS, error));
        TRY(refs_of_host(snapshot->overlay, snapshot->folder, &host, error));
        list_each (ref, &update.history->refs)
                if (!*ref->new == removes && !same(ref->old, ref_value(&host, ref->name)))
                        return fail_overtaken(&update, ref->name, error);
        if (removes)
                TRY(unpack_removed(&update, error));
        /* The list is walked backwards, so that HEAD is written after the branch that it names. */
        for (size_t i = update.history->refs.count; i--;)
                if (!*update.history->refs.items[i].new == removes)
                        TRY(write_ref(&update, &update.history->refs.items[i], error));
        return 0;
}

static int write_index(struct update update, cloche_error *error)
{
        scoped(unlock) struct update locked = update;
        const char *path = path_of(&update, "", "index", "");
        const struct facts *before = &update.history->host_index;
        scoped_buffer struct buffer content = { 0 };
        struct facts now;

        format_index(&update.history->index, &content);
        TRY(buffer_check(&content, error));
        TRY(lock(&locked, "index", error));
        TRY(facts_of(update.writer.tree, path, &now, error));
        if (now.changed != before->changed)
                return fail_overtaken(&update, "index", error);
        /* The index keeps its old time. Git distrusts entries that are no older than the index, and with a
         * new time it would trust them. */
        return writer_put_for_git(&update.writer, path, buffer_bytes(&content),
                                  &(struct git_file){ .modified = before->modified }, error);
}

int apply_history(struct review *review, const struct history *history, cloche_error *error)
{
        const struct update update = update_of(review, history);

        if (history->index_changes)
                TRY(write_index(update, error));
        TRY(write_refs(update, true, error));
        return arena_check(review->arena, write_refs(update, false, error), error);
}

int clear_repository(struct review *review, struct snapshot *snapshot, cloche_error *error)
{
        const struct history history = { .snapshot = *snapshot };
        const struct update update = update_of(review, &history);
        struct tree *tree = update.writer.tree;
        struct tree listing = { .arena = tree->arena, .path = tree->path, .root = tree->root };
        const char *text;

        TRY(tree_list(&listing, snapshot->folder, error));
        list_each (entry, &listing.entries)
                if (same(path_name(entry->path), review->temporary) ||
                    (S_ISLNK(entry->type) && tree_read_link(tree, entry->path, &text) == 0 &&
                     same(text, review->temporary)))
                        TRY(writer_remove(&update.writer, entry->path, error));
        return 0;
}
