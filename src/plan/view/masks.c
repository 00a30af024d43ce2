/* What a sandbox hides: each --mask, the files that gave secrets, and what guards.h adds. */
#include "plan/steps.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/lookup.h"
#include "base/path.h"
#include "base/sorted.h"
#include "plan/view/guards.h"
#include "plan/view/mask_names.h"
#include "plan/view/staging.h"
#include "plan/view/twins.h"
#include "plan/view/watching.h"

static void mask(struct planner *planner, const char *path)
{
        const char *canonical = view_locate(&planner->view, path);

        if (canonical)
                view_cover(&planner->view, canonical, COVER_MASK, NULL);
}

/* ** stands for any depth. */
int glob_each(struct glob_walk *walk, const char *directory, const char *glob, cloche_error *error)
{
        struct arena *arena = walk->planner->arena;

        glob += strspn(glob, "/");
        if (!*glob) {
                walk->found(walk, directory);
                return 0;
        }
        const char *rest = strchrnul(glob, '/');
        const char *pattern = arena_copy(arena, (struct bytes){ glob, (size_t)(rest - glob) });
        bool any_depth = same(pattern, "**");

        if (!strpbrk(pattern, "*?[\\"))
                return glob_each(walk, path_join(arena, directory, pattern), rest, error);
        if (any_depth)
                TRY(glob_each(walk, directory, rest, error));

        const char *located = walk->locate(walk, directory);
        scoped_dir DIR *listing = NULL;
        if (located)
                TRY(view_search(&walk->planner->view, located, &listing, error));
        for (struct dirent *entry; listing && (entry = next_entry(arena, listing));) {
                bool matches = any_depth ? entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN
                                         : glob_part_matches(pattern, entry->d_name);

                if (matches && !same(entry->d_name, ".") && !same(entry->d_name, ".."))
                        TRY(glob_each(walk, path_join(arena, directory, entry->d_name),
                                      any_depth ? glob : rest, error));
        }
        return 0;
}

static const char *locate_on_host(struct glob_walk *walk, const char *directory)
{
        (void)walk;
        return directory;
}

static void mask_match(struct glob_walk *walk, const char *path)
{
        mask(walk->planner, path);
}

static int mask_spelling(struct planner *planner, const struct mask *given, cloche_error *error)
{
        struct glob_walk walk = { planner, locate_on_host, mask_match };
        struct view *view = &planner->view;
        const size_t covers = view->covers.count;

        mask(planner, given->path);
        stage_veil_if_missing(view, given->glob ? given->folder : given->path);
        if (given->glob)
                watchlist_add_glob(view, given->folder, given->glob);
        else if (!stage_note(view, &view->stage.masked, given->path) && view->covers.count == covers)
                watchlist_add_glob(view, path_parent(planner->arena, given->path), path_name(given->path));
        return given->glob ? glob_each(&walk, given->folder, given->glob, error) : 0;
}

typedef LIST(struct mask) mask_list;

static const char *as_worker_sees(struct arena *arena, const char *path)
{
        const char *below = below_worker(path);

        return below ? path_join(arena, SANDBOX_PRIVATE_DIRECTORY, below) : path;
}

/* A mask may name a path inside a volume, as the worker sees it. Adds the host's path for each such volume.
 */
static void spell_in_volumes(struct planner *planner, const struct mask *given, mask_list *spellings)
{
        struct arena *arena = planner->arena;
        const char *whole = as_worker_sees(arena, given->path);
        const char *start = given->glob ? as_worker_sees(arena, given->folder) : whole;

        list_each (volume, &planner->spec->volumes) {
                const char *target = plan_realize(arena, volume->target, SANDBOX_PRIVATE_DIRECTORY);
                const char *folder = path_below(start, target), *path = path_below(whole, target) ?: "";

                if (folder)
                        list_add(arena, spellings,
                                 (struct mask){ .path = path_join(arena, volume->source, path),
                                                .folder = path_join(arena, volume->source, folder),
                                                .glob = given->glob });
        }
}

static int spell_masks(struct planner *planner, mask_list *spellings, cloche_error *error)
{
        list_each (given, &planner->spec->masks) {
                const bool is_private = below_worker(given->path);
                const size_t before = spellings->count;

                if (!is_private)
                        list_add(planner->arena, spellings, *given);
                spell_in_volumes(planner, given, spellings);
                if (is_private && spellings->count == before)
                        return fail(error, "cannot mask %s: it lies in no volume; name the path on the host",
                                    given->path + 1);
        }
        return 0;
}

static void mask_secret_file(struct planner *planner, const char *path)
{
        const char *canonical = view_locate(&planner->view, path);
        struct stat status;

        if (canonical && look_up(planner->arena, canonical, &status) && !S_ISDIR(status.st_mode) &&
            !S_ISCHR(status.st_mode) && !view_grants(&planner->view, canonical, RANK_READ) &&
            !git_tracks(planner, canonical))
                view_cover(&planner->view, canonical, COVER_MASK, NULL);
}

/* The index of the first string in a sorted list that does not come before `text`. */
static size_t position_in(const string_list *sorted, const char *text)
{
        return list_first_not_before(sorted, &text, compare_strings);
}

/* Masks the answer files of a batch's tasks. Each of `answers` is a file, or a folder of nothing but such
 * files. There may be thousands, so the list is searched only for the paths that a grant shows. */
static void mask_answers(struct planner *planner, const string_list *answers)
{
        string_list shown = { 0 };

        list_each (placement, &planner->view.placements) {
                if (placement->rule.kind != RULE_SHOW)
                        continue;

                const char *source = placement->rule.source;
                size_t i = position_in(answers, path_parent(planner->arena, source));
                if (i < answers->count && path_below(source, answers->items[i]))
                        list_add(planner->arena, &shown, source);
                for (i = position_in(answers, source); i < answers->count && after(answers->items[i], source);
                     i++)
                        if (path_below(answers->items[i], source))
                                list_add(planner->arena, &shown, answers->items[i]);
        }
        list_sort_unique(&shown);
        list_each (path, &shown)
                mask(planner, *path);
}

/* Refuses ~ and {a,b}, which only a shell expands. Such a mask would match nothing, without any error. */
static int check_expanded(struct arena *arena, const char *path, cloche_error *error)
{
        if (!strpbrk(path, "~{"))
                return 0;
        for (const char *part = path; !same(part, "/") && !look_up(arena, part, &(struct stat){ 0 });
             part = path_parent(arena, part)) {
                if (same(path_name(part), "~"))
                        return fail(error, "cannot mask %s: the shell left its ~ as it is; write $HOME",
                                    path);
                if (fnmatch("*{*,*}*", path_name(part), 0) == 0)
                        return fail(error, "cannot mask %s: a glob has no {a,b}; give a --mask for each",
                                    path);
        }
        return 0;
}

int resolve_masks(struct planner *planner, cloche_error *error)
{
        mask_list spellings = { 0 };

        TRY(spell_masks(planner, &spellings, error));
        list_each (given, &planner->spec->masks)
                TRY(check_expanded(planner->arena, given->path, error));
        list_each (given, &spellings)
                TRY(mask_spelling(planner, given, error));
        if (planner->spec->answers)
                mask_answers(planner, planner->spec->answers);
        TRY(guard_masked_history(planner, error));
        list_each (path, &planner->spec->hidden)
                mask(planner, *path);
        hide_state(planner);
        TRY(protect_launch_files(planner, error));
        /* This comes before mask_home, because it may create a dot folder in the home. */
        TRY(mask_own_places(planner, error));
        TRY(mask_home(planner, error));
        if (planner->plan->workspace)
                TRY(mask_in_workspace(planner, error));
        TRY(finish_git(planner, error));
        list_each (given, &spellings)
                TRY(guard_absent_history(planner, given, error));
        /* This comes before the secrets' files are masked, or every link to one would seem to lead under a
         * mask. */
        TRY(judge_sources(planner, error));
        list_each (path, &planner->plan->secret_files)
                mask_secret_file(planner, *path);
        mask_backups(planner);
        TRY(leave_trace(planner, error));
        cover_hard_links(planner, NULL);
        cover_bind_mounts(planner, 0);
        TRY(keep_covers_out_of_commits(planner, error));
        return check_links_lift_nothing(planner, error);
}
