/* Plans --state. The folder need not exist: the launch makes it, in launch/state.c. */
#include "plan/steps.h"

#include "base/path.h"
#include "base/places.h"
#include "base/untrusted.h"
#include "plan/view/guards.h"

/* The canonical form that an absolute path will have once its missing folders are made. */
static const char *canonical_to_be(struct arena *arena, const char *path)
{
        const char *canonical = path_canonical(arena, path);

        if (canonical || same(path, "/") || arena->exhausted)
                return canonical ?: path;
        return path_join(arena, canonical_to_be(arena, path_parent(arena, path)), path_name(path));
}

/* Refuses a state folder that overlaps another of importance. `--state ~` would give the worker ~/data,
 * and `--state /` all of /home. */
static int check_stands_alone(struct planner *planner, const char *state, cloche_error *error)
{
        struct arena *arena = planner->arena;
        const struct {
                const char *path, *name;
                bool may_hold_state;
        } others[] = {
                { find_home(planner), "your home", true },
                { planner->plan->workspace, "the workspace", true },
                { place_for_data(arena), "Cloche's own data", false },
                { place_for_runtime(arena), "Cloche's runtime folder", false },
                { place_for_presets(arena), "your presets", false },
        };

        for (size_t i = 0; i < COUNT(others); i++) {
                const char *other = others[i].path;

                if (!other)
                        continue;
                TRY(path_absolute(arena, NULL, other, &other, error));

                const string_list names = host_names(&planner->view.host_mounts, arena,
                                                     canonical_to_be(arena, other), ALL_NAMES);
                list_each (name, &names)
                        if (path_below(*name, state) ||
                            (!others[i].may_hold_state && path_below(state, *name)))
                                return fail(error,
                                            "cannot keep state in %s: it %s %s; name a folder of its own",
                                            state, path_below(*name, state) ? "holds" : "lies in",
                                            others[i].name);
        }
        return 0;
}

/* Refuses a folder that another user owns. Anyone can make one first in /tmp, and could then read and
 * write the worker's home. */
static int check_folder(struct planner *planner, const char *path, cloche_error *error)
{
        const struct user *user = &planner->spec->user;
        struct stat status;

        if (!look_at(planner->arena, path, &status))
                return errno == ENOENT ? 0 : fail_errno(error, "cannot keep state in %s", path);
        if (!S_ISDIR(status.st_mode))
                return fail(error, "cannot keep state in %s: it is %s", path,
                            S_ISLNK(status.st_mode) ? "a link; remove that" : "no folder");
        if (status.st_uid != geteuid() && !(user->given && status.st_uid == user->uid))
                return fail(error, "cannot keep state in %s: it belongs to another user", path);
        return 0;
}

int resolve_state(struct planner *planner, cloche_error *error)
{
        if (!planner->spec->state)
                return 0;
        if (planner->spec->is_role)
                return fail(error, "a role takes no state, which its identity could not cover");

        const char *state = planner->plan->state = canonical_to_be(planner->arena, planner->spec->state);
        TRY(check_stands_alone(planner, state, error));
        TRY(check_folder(planner, state, error));
        for (const char *const *folder = kept_folders; *folder; folder++)
                TRY(check_folder(planner, path_join(planner->arena, state, *folder), error));
        return 0;
}

void show_state(struct planner *planner)
{
        struct view *view = &planner->view;
        const char *state = view->state = planner->plan->state;

        for (const char *const *folder = kept_folders; state && *folder; folder++)
                view_place(view,
                           (struct rule){
                                   .kind = RULE_SHOW,
                                   .writable = true,
                                   .directory = true,
                                   .granted = true,
                                   .source = path_join(planner->arena, state, *folder),
                                   .target = path_join(planner->arena, SANDBOX_PRIVATE_DIRECTORY, *folder) },
                           RANK_WRITE);
}

/* Masks the state folder in a grant that holds it. The worker could otherwise swap what the next launch
 * mounts. */
void hide_state(struct planner *planner)
{
        const char *state = planner->plan->state;

        if (state && bind_holding(&planner->view, state))
                view_mask_coming_folder(&planner->view, state);
}
