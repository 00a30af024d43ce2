/* Lays the stage's changes of git's index over the host's index, path by path. */
#include "review/review.h"

#include <strings.h>

#include "base/path.h"
#include "base/sorted.h"
#include "base/words.h"

/* The entries of one path: several in an unfinished merge. */
struct run {
        const struct git_entry *first;
        size_t count;
};

static struct run take_run(git_entry_list *rest, const char *name)
{
        struct run run = { rest->items, 0 };

        while (run.count < rest->count && same(rest->items[run.count].name, name))
                run.count++;
        if (run.count)
                rest->items += run.count;
        rest->count -= run.count;
        return run;
}

static bool runs_agree(struct run a, struct run b)
{
        return entries_agree(a.first, a.count, b.first, b.count);
}

static const char *earlier_name(const char *name, const git_entry_list *rest)
{
        return rest->count && (!name || strcmp(rest->items->name, name) < 0) ? rest->items->name : name;
}

/* Git trusts the paths in its index, and would write to them. */
static bool is_safe_entry(struct arena *arena, const struct git_entry *entry)
{
        size_t size = strlen(entry->name) - (entry->mode == S_IFDIR && ends_with(entry->name, "/"));
        string_list components = split_words(arena, entry->name, "/\\");

        list_each (component, &components)
                if (strcasecmp(*component, ".git") == 0)
                        return false;
        return path_is_plain(arena_format(arena, "/%.*s", (int)size, entry->name));
}

/* The worker's times and flags are dropped. With them, git could take a changed file for a clean one. */
static void add_staged(struct review *review, struct history *history, struct run staged, struct run base)
{
        for (const struct git_entry *entry = staged.first; staged.count--; entry++) {
                bool is_sparse =
                        entry->mode == S_IFDIR || (base.count && base.first->flags & GIT_ENTRY_SKIPPED);
                struct git_entry clean = { entry->name, entry->mode, .flags = entry->flags };

                clean.flags &= GIT_ENTRY_SIDE | GIT_ENTRY_INTENDED | (is_sparse ? GIT_ENTRY_SKIPPED : 0);
                memcpy(clean.hash, entry->hash, sizeof clean.hash);
                if (!is_safe_entry(review->arena, entry) ||
                    (staged.count && !compare_entries(entry, entry + 1)))
                        history->hold = "its index has an entry that git would not write";
                list_add(review->arena, &history->index, clean);
                list_add(review->arena, &history->new_entries, clean);
        }
}

static void add_conflict(struct review *review, const struct history *history, const char *name,
                         const char *reason)
{
        list_add(review->arena, &review->conflicts,
                 (struct conflict){ arena_format(review->arena, "%s/index: %s", history->shown, name),
                                    reason });
}

static const struct git_entry *first_from(const git_entry_list *entries, const char *name)
{
        const size_t first = list_first_not_before(entries, &name, compare_strings);

        return first < entries->count ? entries->items + first : NULL;
}

static bool has_merged(const git_entry_list *entries, const char *name, bool as_prefix)
{
        const struct git_entry *found = first_from(entries, name);

        return found && !(found->flags & GIT_ENTRY_SIDE) &&
               (as_prefix ? !!after(found->name, name) : same(found->name, name));
}

/* One side may have added a file where the other added a folder. */
static bool clashes(struct arena *arena, const git_entry_list *entries, const char *name)
{
        if (has_merged(entries, arena_format(arena, "%s/", name), true))
                return true;
        while (*(name = tree_parent(arena, name)))
                if (has_merged(entries, name, false))
                        return true;
        return false;
}

static void merge_entries(struct review *review, struct history *history, git_entry_list host,
                          git_entry_list staged, git_entry_list base, bool knows_base)
{
        list_reserve(review->arena, &history->index, host.count + 1);
        for (const char *name;
             (name = earlier_name(earlier_name(earlier_name(NULL, &host), &staged), &base));) {
                struct run ours = take_run(&staged, name), theirs = take_run(&host, name),
                           before = take_run(&base, name);

                if (runs_agree(ours, theirs) || (knows_base && runs_agree(ours, before))) {
                        for (size_t i = 0; i < theirs.count; i++)
                                list_add(review->arena, &history->index, theirs.first[i]);
                        continue;
                }
                if (!knows_base)
                        add_conflict(review, history, name,
                                     "a launch was killed, and either side may have changed it");
                else if (!runs_agree(theirs, before))
                        add_conflict(review, history, name, "the host changed it too");
                history->index_changes++;
                add_staged(review, history, ours, before);
        }
}

void merge_index(struct review *review, struct history *history)
{
        struct snapshot *snapshot = &history->snapshot;
        git_entry_list host, staged, base;

        if (!snapshot_read_index(snapshot, INDEX_OF_STAGE, &staged)) {
                history->hold = "its index is damaged";
                return;
        }
        bool knows_base = snapshot_read_index(snapshot, INDEX_OF_SNAPSHOT, &base);
        if (knows_base && entries_agree(staged.items, staged.count, base.items, base.count))
                return;
        if (!snapshot_read_index(snapshot, INDEX_OF_HOST, &host)) {
                history->hold = "the host's index cannot be read";
                return;
        }
        merge_entries(review, history, host, staged, knows_base ? base : (git_entry_list){ 0 }, knows_base);
        list_each (entry, &history->new_entries)
                if (!(entry->flags & GIT_ENTRY_SIDE) && clashes(review->arena, &history->index, entry->name))
                        add_conflict(review, history, entry->name,
                                     "it is a file on one side and a folder on the other");
}
