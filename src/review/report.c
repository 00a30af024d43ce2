/* What a patch cannot say comes before it, in lines that start with "# ". `git apply` passes over those. */
#include "review/report.h"

#include <sys/param.h>

#include "review/patch.h"
#include "stage/harmless.h"

#define PLURAL(count) (count), (count) == 1 ? "" : "s"

enum {
        MOST_IGNORED_NAMED = 5,
        MOST_COMMITS_NAMED = 50,
        WIDEST_PATH_COLUMN = 60,
        FLUSH_SIZE = 64 * 1024,
};

bool is_unscanned(const struct review *review)
{
        return review->stage.is_unclosed || review->stage.unscanned.count;
}

const char *change_kind(const struct change *change)
{
        mode_t old = change->pair->lower.mode & S_IFMT, new = change->pair->type;

        return !old ? "added" : !new ? "removed" : old == new ? "modified" : "replaced";
}

static bool is_folder_only(const struct pair *pair)
{
        return !is_file_or_link(pair->type) && !is_file_or_link(pair->lower.mode);
}

bool is_listed(const struct change *change)
{
        const struct pair *pair = change->pair;

        return change->is_chosen &&
               (!is_folder_only(pair) || !change->has_chosen_child || (pair->type && pair->lower.mode));
}

static bool parent_stands_for(const struct change *change)
{
        for (const struct change *parent = change->parent; parent; parent = parent->parent)
                if (parent->is_made && parent->is_wanted && !parent->is_chosen &&
                    parent->hold == change->hold)
                        return true;
        return false;
}

static void add_ignored(const struct review *review, const struct change *change, struct omissions *omissions)
{
        const string_list *named = &omissions->ignored;

        omissions->ignored_files += !is_folder_only(change->pair);
        while (change->parent && change->parent->is_ignored)
                change = change->parent;

        const char *path = arena_format(review->arena, "%s%s", change->pair->path,
                                        is_folder_only(change->pair) ? "/" : "");
        if (!named->count || !same(named->items[named->count - 1], path))
                list_add(review->arena, &omissions->ignored, path);
}

struct omissions find_omissions(const struct review *review)
{
        struct omissions omissions = { 0 };

        list_each (area, &review->areas)
                list_each (change, &area->changes) {
                        bool is_wanted = area == review->areas.items ? change->is_wanted
                                                                     : review_wants(review, ".git");
                        /* The folder may be the host's, in which the worker completed a repository. */
                        bool is_flagged = change->hold == HOLD_REPOSITORY &&
                                          !(change->parent && change->parent->hold == HOLD_REPOSITORY);
                        bool is_worth_a_line = change->hold == HOLD_REPOSITORY
                                                       ? is_flagged
                                                       : change->is_made && !parent_stands_for(change);

                        if (!is_wanted || change->is_chosen || change->hold == HOLD_NONE)
                                continue;
                        if (change->hold == HOLD_IGNORED && change->is_made)
                                add_ignored(review, change, &omissions);
                        else if (change->hold != HOLD_IGNORED && is_worth_a_line)
                                list_add(review->arena, &omissions.named,
                                         (struct omission){ shown_path(review, area, change->pair),
                                                            change->hold });
                }
        return omissions;
}

size_t count_commits(const struct history *history)
{
        size_t count = 0;

        list_each (object, &history->objects)
                count += !!object->subject;
        return count;
}

static const char *quoted(const struct review *review, const char *path)
{
        return quoted_path(review->arena, "", path);
}

static void note_ignored(const struct review *review, const struct omissions *omissions,
                         struct output *output)
{
        const char *names = "";

        for (size_t i = 0; i < MIN(omissions->ignored.count, MOST_IGNORED_NAMED); i++)
                names = arena_format(review->arena, "%s%s%s", names, i ? ", " : "",
                                     quoted(review, omissions->ignored.items[i]));
        if (omissions->ignored.count)
                output_line(output, YELLOW,
                            "# left out: %zu ignored file%s (%s%s); name a path to take it in",
                            PLURAL(omissions->ignored_files), names,
                            omissions->ignored.count > MOST_IGNORED_NAMED ? ", ..." : "");
}

static void note_omissions(const struct review *review, struct output *output)
{
        static const char *const reasons[] = {
                [HOLD_SECRET] = "holds a secret of the launch; apply takes it only if you name it",
                [HOLD_MASKED] = "is masked",
                [HOLD_SPECIAL] = "is a socket, a FIFO or a device",
                [HOLD_TOO_DEEP] = "lies too deep",
                [HOLD_OBEYED] = "is a hook or one of git's own files, and is never applied",
                [HOLD_REPOSITORY] =
                        "is a git repository that the worker made, replaced or removed, and is never applied",
        };
        const struct omissions omissions = find_omissions(review);

        list_each (omission, &omissions.named)
                output_line(output, YELLOW, "# left out: %s %s", quoted(review, omission->path),
                            reasons[omission->hold]);
        list_each (history, &review->histories)
                if (history->hold)
                        output_line(output, YELLOW, "# left out: the commits, refs and index of %s: %s",
                                    quoted(review, history->shown), history->hold);
        note_ignored(review, &omissions, output);
}

static void note_warnings(const struct review *review, struct output *output)
{
        if (review->is_in_use)
                output_line(output, RED,
                            "# warning: the stage is in use, and unscanned until its launch ends: secrets "
                            "may show");
        else if (is_unscanned(review))
                output_line(output, RED,
                            "# warning: the stage is unscanned, so its files may hold secrets: a launch was "
                            "killed, or failed at its end, as on a full disk");
        list_each (conflict, &review->conflicts)
                output_line(output, RED, "# conflict: %s: %s", quoted(review, conflict->path),
                            conflict->reason);
}

static const char *shown_value(const struct review *review, const char *value)
{
        const char *target = after(value, SYMBOLIC_REF);

        return target   ? quoted(review, target)
               : *value ? arena_format(review->arena, "%.12s", value)
                        : "none";
}

static void note_commits(const struct review *review, const struct history *history, struct output *output)
{
        size_t count = 0;
        char name[13];

        for (size_t i = history->objects.count; i--;) {
                const struct object *object = &history->objects.items[i];
                scoped_buffer struct buffer subject = { 0 };

                if (!object->subject || ++count > MOST_COMMITS_NAMED)
                        continue;
                text_hex(object->name, sizeof name / 2, name);
                append_harmless(&subject, bytes_of(history->has_secret ? "" : object->subject));
                output_line(output, CYAN, "# %s: commit %s %s", quoted(review, history->shown), name,
                            buffer_bytes(&subject).data);
        }
        if (count > MOST_COMMITS_NAMED)
                output_line(output, CYAN, "# %s: and %zu more", quoted(review, history->shown),
                            count - MOST_COMMITS_NAMED);
}

static void note_histories(const struct review *review, struct output *output)
{
        list_each (history, &review->histories) {
                const char *name = quoted(review, history->shown);

                if (history->hold)
                        continue;
                list_each (ref, &history->refs)
                        output_line(output, CYAN, "# %s: %s: %s -> %s", name, quoted(review, ref->name),
                                    shown_value(review, ref->old), shown_value(review, ref->new));
                note_commits(review, history, output);
                if (history->index_changes)
                        output_line(output, CYAN, "# %s: the index changes at %zu path%s", name,
                                    PLURAL(history->index_changes));
        }
}

/* Git knows only whether the owner may run a file. */
static bool has_untold_mode(const struct change *change)
{
        mode_t old = change->pair->lower.mode, new = change->upper.mode;

        if (!change->pair->type || S_ISLNK(new))
                return false;
        if ((old & S_IFMT) != change->pair->type)
                return new &(S_IWOTH | S_ISVTX);
        return S_ISDIR(new)                     ? true
               : git_mode(old) == git_mode(new) ? permissions_of(old) != permissions_of(new)
                                                : (old ^ new) & (S_ISVTX | 0666);
}

static void note_change(const struct review *review, const struct change *change, struct output *output)
{
        const struct pair *pair = change->pair;
        const char *path = quoted(review, pair->path);

        if (has_untold_mode(change))
                output_line(output, BOLD, "# mode %04o: %s", permissions_of(change->upper.mode), path);
        if (S_ISDIR(pair->type) != S_ISDIR(pair->lower.mode) && !change->has_chosen_child)
                output_line(output, BOLD, "# %s empty folder: %s", S_ISDIR(pair->type) ? "new" : "removed",
                            path);
        if (pair->leak)
                output_line(output, YELLOW, "# not shown: %s is %s, and holds a secret of the launch", path,
                            change_kind(change));
        else if (is_too_large(change))
                output_line(output, YELLOW, "# not shown: %s is %s, and above %zu MiB", path,
                            change_kind(change), LARGEST_SHOWN / MIB);
}

static int print_stat(struct review *review, struct output *output, cloche_error *error)
{
        struct area *area = review->areas.items;
        size_t files = 0, added = 0, removed = 0, width = 0;

        list_each (change, &area->changes)
                if (change->is_chosen && has_patch(change))
                        width = MAX(width,
                                    MIN(strlen(quoted(review, change->pair->path)), WIDEST_PATH_COLUMN));
        list_each (change, &area->changes) {
                struct tally tally = { 0 };

                if (!change->is_chosen || !has_patch(change))
                        continue;
                TRY(patch_change(&area->overlay, change, NULL, &tally, error));
                output_line(output, NULL, " %-*s | %-8s %s", (int)width, quoted(review, change->pair->path),
                            change_kind(change),
                            tally.is_binary
                                    ? "binary"
                                    : arena_format(review->arena, "+%zu -%zu", tally.added, tally.removed));
                files++, added += tally.added, removed += tally.removed;
        }
        if (files)
                output_line(output, BOLD, " %zu file%s changed, %zu insertion%s(+), %zu deletion%s(-)",
                            PLURAL(files), PLURAL(added), PLURAL(removed));
        return 0;
}

int report_diff(struct review *review, struct output *output, cloche_error *error)
{
        struct area *area = review->areas.items;

        note_warnings(review, output);
        note_omissions(review, output);
        note_histories(review, output);
        list_each (change, &area->changes)
                if (change->is_chosen)
                        note_change(review, change, output);
        if (output->flags & CLOCHE_STAGE_STAT)
                return print_stat(review, output, error);
        list_each (change, &area->changes) {
                if (change->is_chosen && has_patch(change))
                        TRY(patch_change(&area->overlay, change, output, &(struct tally){ 0 }, error));
                if (output->text.size > FLUSH_SIZE)
                        TRY(arena_check(review->arena, output_flush(output, error), error));
        }
        return 0;
}

void report_apply(struct review *review, struct output *output)
{
        size_t count = 0;

        note_warnings(review, output);
        if (review->conflicts.count)
                return;
        note_omissions(review, output);
        note_histories(review, output);
        list_each (change, &review->areas.items->changes)
                count += is_listed(change);
        output_line(output, NULL, "changed %zu path%s in %s", PLURAL(count),
                    quoted(review, review->stage.layers.items->lower));
}
