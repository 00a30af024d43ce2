#include "stage/snapshot.h"

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "plan/git/index.h"
#include "stage/records.h"

#define INDEX_LIMIT (1024 * MIB)

bool snapshot_locate(struct snapshot *snapshot, struct overlay *overlay, struct stage_repository *repository)
{
        const char *below = path_below(repository->directory, overlay->layer->lower);

        *snapshot = (struct snapshot){ overlay->stage, repository, overlay,
                                       .folder = below ? below + !!*below : NULL };
        /* A linked worktree may lie inside its own repository. */
        list_each (layer, &overlay->stage->layers)
                if (path_below(repository->directory, layer->lower) &&
                    strlen(layer->lower) > strlen(overlay->layer->lower))
                        return false;
        return below;
}

static const char *stored_path(const struct snapshot *snapshot, const char *kind)
{
        struct stage *stage = snapshot->stage;

        return arena_format(&stage->arena, "%s/%s-%td", stage->path, kind,
                            snapshot->repository - stage->repositories.items);
}

static const char *entry_path(const struct snapshot *snapshot, const char *name)
{
        return tree_join(&snapshot->stage->arena, snapshot->folder, name);
}

int snapshot_read_refs(struct snapshot *snapshot, cloche_error *error)
{
        struct arena *arena = &snapshot->stage->arena;
        string_list records = { 0 };

        TRY(records_read(arena, stored_path(snapshot, "refs"), &records, error));
        list_each (record, &records) {
                const char *rest = *record;
                ref_list *refs =
                        same(record_word(arena, &rest), "ref") ? &snapshot->refs : &snapshot->outdated;
                const char *name = record_word(arena, &rest);

                list_add(arena, refs, (struct ref){ name, rest, false });
        }
        return arena_check(arena, 0, error);
}

/* Where the host and the stage agree on a ref, that value becomes its new base. */
static int renew_refs(struct snapshot *snapshot, bool is_untouched, cloche_error *error)
{
        scoped_buffer struct buffer records = { 0 };
        ref_list host, staged;

        TRY(refs_of_host(snapshot->overlay, snapshot->folder, &host, error));
        staged = host;
        if (!is_untouched) {
                TRY(refs_of_stage(snapshot->overlay, snapshot->folder, &staged, error));
                TRY(snapshot_read_refs(snapshot, error));
        }
        string_list names =
                ref_names(&snapshot->stage->arena, (const ref_list *[]){ &host, &snapshot->refs, NULL });
        list_each (name, &names) {
                const char *now = ref_value(&host, *name), *before = ref_value(&snapshot->refs, *name);
                const char *base = same(now, ref_value(&staged, *name)) ? now : before;
                const struct ref *outdated = ref_find(&snapshot->outdated, *name);

                if (*base)
                        record_add(&records, "ref %s %s", *name, base);
                if (outdated || (!is_untouched && !same(base, before)))
                        record_add(&records, "outdated %s %s", *name, outdated ? outdated->value : before);
        }
        const char *path = stored_path(snapshot, "refs");
        TRY(arena_check(&snapshot->stage->arena, 0, error));
        return records_write(path, &records, error);
}

bool snapshot_read_index(struct snapshot *snapshot, enum index_side side, git_entry_list *entries)
{
        struct stage *stage = snapshot->stage;
        struct arena *arena = &stage->arena;
        const char *host = snapshot->repository->directory;
        const char *upper = path_join(arena, snapshot->overlay->layer->upper, snapshot->folder);
        const char *path = side == INDEX_OF_SNAPSHOT
                                   ? stored_path(snapshot, "index")
                                   : path_join(arena, side == INDEX_OF_HOST ? host : upper, "index");
        struct facts facts;
        struct stat status;

        *entries = (git_entry_list){ 0 };
        if (lstat(path, &status) < 0) {
                if (side != INDEX_OF_SNAPSHOT)
                        return errno == ENOENT;
                return facts_of(&snapshot->overlay->lower, entry_path(snapshot, "index"), &facts, NULL) ==
                               0 &&
                       facts.changed <= stage->began && snapshot_read_index(snapshot, INDEX_OF_HOST, entries);
        }
        if (side == INDEX_OF_SNAPSHOT && !status.st_size)
                return true;
        if (!git_index_read(arena, path, (const char *[]){ host, upper, NULL },
                            repository_hash_size(arena, host), entries))
                return false;
        for (size_t i = 1; i < entries->count; i++)
                if (compare_entries(entries->items + i - 1, entries->items + i) > 0) {
                        list_sort(entries, compare_entries);
                        break;
                }
        return true;
}

static int drop(struct snapshot *snapshot, const char *name, cloche_error *error)
{
        struct tree *upper = &snapshot->overlay->upper;
        const char *path = entry_path(snapshot, name);
        scoped_fd int folder = tree_open_entry(upper, tree_parent(upper->arena, path), O_PATH | O_DIRECTORY);

        if (folder >= 0 && remove_tree(folder, path_name(path)) < 0)
                return fail_errno(error, "cannot remove %s/%s", upper->path, path);
        return 0;
}

static bool index_is_only_refreshed(struct snapshot *snapshot)
{
        git_entry_list staged, base;

        return snapshot_read_index(snapshot, INDEX_OF_STAGE, &staged) &&
               snapshot_read_index(snapshot, INDEX_OF_SNAPSHOT, &base) &&
               entries_agree(staged.items, staged.count, base.items, base.count);
}

/* Git replaces the index and never changes it in place. So a descriptor keeps it, and only a launch that
 * writes the index pays for a copy. */
static int hold_index(struct snapshot *snapshot, cloche_error *error)
{
        const char *path = entry_path(snapshot, "index"), *stored = stored_path(snapshot, "index");
        struct overlay *overlay = snapshot->overlay;
        struct facts upper, lower;

        TRY(facts_of(&overlay->upper, path, &upper, error));
        TRY(facts_of(&overlay->lower, path, &lower, error));
        bool host_went_on = lower.changed > snapshot->stage->began;
        /* What `git status` left in the stage must not hide the host's later commits. */
        if (S_ISREG(upper.mode) && host_went_on && index_is_only_refreshed(snapshot)) {
                TRY(drop(snapshot, "index", error));
                upper.mode = 0;
        }
        if (!upper.mode)
                unlink(stored);
        else if (host_went_on || access(stored, F_OK) == 0)
                return 0;
        snapshot->repository->index = lower.mode ? tree_open_entry(&overlay->lower, path, O_RDONLY)
                                                 : open("/dev/null", O_RDONLY | O_CLOEXEC);
        return 0;
}

int snapshot_finish_applied(struct snapshot *snapshot, cloche_error *error)
{
        static const char *const applied[] = { "HEAD",      "index",      PACKED_REFS, "refs/heads",
                                               "refs/tags", "refs/notes", STASH_REF,   STASH_LOG };

        if (!snapshot->repository->is_applied)
                return 0;
        for (size_t i = 0; i < COUNT(applied); i++)
                TRY(drop(snapshot, applied[i], error));
        unlink(stored_path(snapshot, "index"));
        TRY(renew_refs(snapshot, true, error));
        snapshot->repository->is_applied = false;
        return 0;
}

int snapshot_begin(struct snapshot *snapshot, cloche_error *error)
{
        struct facts upper;

        TRY(snapshot_finish_applied(snapshot, error));
        TRY(facts_of(&snapshot->overlay->upper, snapshot->folder, &upper, error));
        TRY(renew_refs(snapshot, !upper.mode || snapshot->stage->is_new, error));
        return hold_index(snapshot, error);
}

int snapshot_end(struct snapshot *snapshot, cloche_error *error)
{
        scoped_fd int held = take_fd(&snapshot->repository->index);
        scoped_buffer struct buffer content = { 0 };
        struct facts upper;

        TRY(facts_of(&snapshot->overlay->upper, entry_path(snapshot, "index"), &upper, error));
        if (held < 0 || !upper.mode)
                return 0;
        TRY(read_stream(held, "git's index", INDEX_LIMIT, &content, error));
        return write_file_atomically(AT_FDCWD, stored_path(snapshot, "index"), buffer_bytes(&content), error);
}
