/* The review as docs/stages.md describes it for programs. */
#include "review/report.h"

#include "review/patch.h"
#include "stage/harmless.h"

/* A NULL value, or an object that could not be made, counts as being out of memory. */
static void set(const struct review *review, json_t *object, const char *key, json_t *value)
{
        review->arena->exhausted |= json_object_set_new(object, key, value) < 0;
}

static json_t *add(const struct review *review, json_t *array, json_t *value)
{
        bool failed = json_array_append_new(array, value) < 0;

        review->arena->exhausted |= failed;
        return failed ? NULL : value;
}

static json_t *add_with_path(const struct review *review, json_t *array, const char *path)
{
        json_t *entry = add(review, array, json_object());

        set(review, entry, "path", path_as_json(review->arena, path));
        return entry;
}

static json_t *mode_as_json(mode_t mode)
{
        return mode ? json_sprintf("%06o", (mode & S_IFMT) | permissions_of(mode)) : json_null();
}

static int add_change(struct review *review, json_t *array, const struct change *change, bool counts_lines,
                      cloche_error *error)
{
        json_t *entry = add_with_path(review, array, change->pair->path);
        mode_t type = change->pair->type ?: change->pair->lower.mode;
        struct tally tally = { 0 };

        set(review, entry, "change", json_string(change_kind(change)));
        set(review, entry, "type", json_string(S_ISDIR(type) ? "folder" : S_ISLNK(type) ? "link" : "file"));
        set(review, entry, "old_mode", mode_as_json(change->pair->lower.mode));
        set(review, entry, "new_mode", mode_as_json(change->pair->type ? change->upper.mode : 0));
        if (!counts_lines || !has_patch(change))
                return 0;
        TRY(patch_change(&review->areas.items->overlay, change, NULL, &tally, error));
        set(review, entry, "binary", json_boolean(tally.is_binary));
        set(review, entry, "insertions", json_integer((json_int_t)tally.added));
        set(review, entry, "deletions", json_integer((json_int_t)tally.removed));
        return 0;
}

static void set_omissions(const struct review *review, json_t *report)
{
        static const char *const reasons[] = {
                [HOLD_SECRET] = "secret",     [HOLD_MASKED] = "masked",   [HOLD_SPECIAL] = "special",
                [HOLD_TOO_DEEP] = "too-deep", [HOLD_OBEYED] = "git-file", [HOLD_REPOSITORY] = "repository",
        };
        const struct omissions omissions = find_omissions(review);
        json_t *left_out = json_array(), *ignored = json_object(), *paths = json_array();

        list_each (omission, &omissions.named)
                set(review, add_with_path(review, left_out, omission->path), "reason",
                    json_string(reasons[omission->hold]));
        list_each (history, &review->histories)
                if (history->hold)
                        set(review, add_with_path(review, left_out, history->shown), "reason",
                            json_string(history->has_secret ? "secret" : "history"));
        list_each (path, &omissions.ignored)
                add(review, paths, path_as_json(review->arena, *path));
        set(review, ignored, "files", json_integer((json_int_t)omissions.ignored_files));
        set(review, ignored, "paths", paths);
        set(review, report, "left_out", left_out);
        set(review, report, "ignored", ignored);
}

static json_t *value_as_json(const struct review *review, const char *value)
{
        return *value ? path_as_json(review->arena, after(value, SYMBOLIC_REF) ?: value) : json_null();
}

static void add_history(const struct review *review, json_t *array, const struct history *history)
{
        json_t *entry = add_with_path(review, array, history->shown), *refs = json_array();

        list_each (ref, &history->refs) {
                json_t *changed = add(review, refs, json_object());

                set(review, changed, "name", path_as_json(review->arena, ref->name));
                set(review, changed, "old", value_as_json(review, ref->old));
                set(review, changed, "new", value_as_json(review, ref->new));
        }
        set(review, entry, "refs", refs);
        set(review, entry, "commits", json_integer((json_int_t)count_commits(history)));
        set(review, entry, "index_paths", json_integer((json_int_t)history->index_changes));
}

static json_t *set_array(const struct review *review, json_t *report, const char *key)
{
        set(review, report, key, json_array());
        return json_object_get(report, key);
}

int report_json(struct review *review, bool counts_lines, struct output *output, cloche_error *error)
{
        scoped_json json_t *report = json_object();

        set(review, report, "name", json_string(review->stage.name));
        set(review, report, "workspace", path_as_json(review->arena, review->stage.layers.items->lower));
        set(review, report, "in_use", json_boolean(review->is_in_use));
        set(review, report, "unscanned", json_boolean(is_unscanned(review)));

        json_t *changes = set_array(review, report, "changes"), *git = set_array(review, report, "git");
        json_t *conflicts = set_array(review, report, "conflicts");
        list_each (change, &review->areas.items->changes)
                if (is_listed(change))
                        TRY(add_change(review, changes, change, counts_lines, error));
        list_each (history, &review->histories)
                if (!history->hold && (history->refs.count || history->index_changes))
                        add_history(review, git, history);
        list_each (conflict, &review->conflicts)
                set(review, add_with_path(review, conflicts, conflict->path), "reason",
                    json_string(conflict->reason));
        set_omissions(review, report);
        TRY(json_write(report, JSON_ENSURE_ASCII, &output->text, error));
        buffer_append(&output->text, "\n", 1);
        return 0;
}
