/* Cloche's own folders hold what later launches trust: images, caches and the sockets of sandboxes. So no
 * grant shows them, and no option lifts this. */
#include "plan/view/guards.h"

#include <limits.h>

#include "base/path.h"
#include "base/places.h"
#include "base/private_notes.h"
#include "base/untrusted.h"
#include "plan/view/view.h"
#include "plan/view/watching.h"

enum {
        /* Of the folders that a trace names as shown, and as hidden. The kernel goes through all locks for
         * each new one, so beyond that a trace is coarser, and errs towards showing. */
        MOST_TRACED = 100,
};

/* Cloche never uses a link that another user has left in /tmp. Masking its target would let that user
 * choose what the worker loses. */
static bool is_strangers_link(struct arena *arena, const char *link)
{
        struct stat status;

        return same(path_parent(arena, link), "/tmp") && look_at(arena, link, &status) &&
               status.st_uid != geteuid() && status.st_uid != 0;
}

/* On Landlock the host can bring the place into a grant later, with a mount. */
static string_list names_to_hide(struct view *view, const char *place)
{
        list_add(view->arena, &view->watchlist.own_places, place);
        return names_and_parts_in_view(view, place);
}

static bool holds_any(const struct view *view, const string_list *names)
{
        list_each (name, names)
                if (bind_holding(view, *name))
                        return true;
        return false;
}

static int mask_place(struct planner *planner, const char *place, cloche_error *error)
{
        struct view *view = &planner->view;

        list_each (link, &view->followed)
                if (is_strangers_link(planner->arena, *link))
                        return 0;

        const string_list names = names_to_hide(view, place);
        list_each (name, &names) {
                list_each (grant, &view->placements)
                        if (grant->rule.kind == RULE_SHOW && grant->rank != RANK_HELPER &&
                            path_below(grant->rule.source, *name))
                                return fail(error,
                                            "cannot show %s: no worker may see %s, where Cloche keeps its "
                                            "own state",
                                            grant->rule.source, place);
                if (bind_holding(view, *name))
                        view_cover(view, *name, COVER_MASK, NULL);
        }
        return 0;
}

/* A mask needs a mount point. So a missing place that a grant would show is created now, before the worker
 * or a later launch can create it. `existing` is its nearest parent that exists. */
static int make_and_mask(struct planner *planner, const char *spelled, const char *existing,
                         cloche_error *error)
{
        struct stat status;

        if (make_private_directories(planner->arena, spelled) < 0 && errno != EACCES && errno != EPERM &&
            errno != EROFS && errno != ENOTDIR && errno != ENOENT)
                return fail_errno(error, "cannot create %s in order to hide it", spelled);

        const char *place = view_locate(&planner->view, spelled);
        if (place)
                return mask_place(planner, place, error);
        /* The place cannot be created, by the worker either. But if the obstacle is the caller's own, the
         * worker could remove it, so it becomes read-only. */
        if (look_up(planner->arena, existing, &status) && status.st_uid == geteuid())
                view_cover(&planner->view, existing, COVER_READ_ONLY, NULL);
        return 0;
}

/* A place that is not `in_use` is guarded only if its parent exists. */
static int guard_place(struct planner *planner, const char *spelled, bool in_use, cloche_error *error)
{
        const char *existing;
        int missing = 0;

        TRY(path_absolute(planner->arena, NULL, spelled, &spelled, error));
        for (const char *nearest = spelled; !(existing = view_locate(&planner->view, nearest)); missing++) {
                if (same(nearest, "/") || (missing && !in_use))
                        return 0;
                nearest = path_parent(planner->arena, nearest);
        }
        if (!missing)
                return mask_place(planner, existing, error);

        const string_list names = names_in_view(&planner->view, existing);
        return holds_any(&planner->view, &names) ? make_and_mask(planner, spelled, existing, error) : 0;
}

static bool is_masked(const struct view *view, const char *place)
{
        list_each (cover, &view->covers)
                if (cover->kind == COVER_MASK && same(cover->path, place))
                        return true;
        return false;
}

/* Those names of a folder for private directories that a grant holds and that have no mask yet. */
static string_list exposed_names(struct view *view, const char *place)
{
        const string_list names = names_to_hide(view, place);
        string_list exposed = { 0 };

        list_each (name, &names)
                if (bind_holding(view, *name) && !is_masked(view, *name))
                        list_add(view->arena, &exposed, *name);
        return exposed;
}

/* Masks the folder in `temporary` that holds other launches' private directories. A grant inside it is
 * allowed, because a worker without a sandbox may start a sandbox on a folder of its own. */
static int guard_private_place(struct planner *planner, const char *temporary, cloche_error *error)
{
        struct view *view = &planner->view;
        const char *folder = path_canonical(planner->arena, temporary);
        const char *place = folder ? place_for_private(planner->arena, folder) : NULL;
        const string_list names = place ? exposed_names(view, place) : (string_list){ 0 };
        struct stat status;

        if (!names.count)
                return 0;
        /* The last launch to use the folder removes it if it is empty, and the mask would go with it. An
         * entry keeps it. */
        const int cause = place_add_private(place, "kept") == 0 ? 0 : errno;
        const bool exists = look_at(planner->arena, place, &status);

        if (exists && !S_ISLNK(status.st_mode)) {
                list_each (name, &names)
                        view_cover(view, *name, COVER_MASK, NULL);
                return 0;
        }
        /* Something is in the way, such as a link or a locked folder. That stops trusted launches too, so
         * it matters only if it is the caller's, which the worker could remove. */
        const bool is_own =
                (exists || look_up(planner->arena, folder, &status)) && status.st_uid == geteuid();
        if (!is_own || cause == EROFS)
                return 0;
        errno = cause;
        return fail_errno(error, "cannot create %s in order to hide it", place);
}

/* The folders outside /tmp in which running launches have their private directories. */
static string_list noted_roots(struct arena *arena)
{
        scoped_dir DIR *listing = list_private_place(usual_private_place().text);
        string_list roots = { 0 };
        char text[PATH_MAX];

        for (struct dirent *entry; looked_up(arena, listing) && (entry = next_entry(arena, listing));) {
                const ssize_t size = entry->d_type == DT_DIR
                                             ? 0
                                             : readlinkat(dirfd(listing), entry->d_name, text, sizeof text);

                if (looked_up(arena, size >= 0) && size) {
                        const char *directory = arena_copy(arena, (struct bytes){ text, (size_t)size });

                        list_add(arena, &roots, path_parent(arena, path_parent(arena, directory)));
                }
        }
        list_sort_unique(&roots);
        return roots;
}

static int guard_noted_roots(struct planner *planner, cloche_error *error)
{
        const string_list roots = noted_roots(planner->arena);

        list_each (root, &roots)
                TRY(guard_private_place(planner, *root, error));
        return 0;
}

/* Masks the folder for private directories under --private-root. It need not exist yet: this launch makes
 * its own directory there before anything is mounted. */
static void guard_private_root(struct planner *planner)
{
        struct view *view = &planner->view;
        const char *root = view_locate(view, planner->spec->private_root);
        const string_list names =
                root ? exposed_names(view, place_for_private(planner->arena, root)) : (string_list){ 0 };

        list_each (name, &names)
                view_mask_coming_folder(view, *name);
}

/* A worker that could write a preset would widen the next launch that names it. */
static void guard_presets(struct planner *planner)
{
        const char *presets = place_for_presets(planner->arena);
        bool lets_write = false;

        list_each (grant, &planner->view.placements)
                lets_write |= grant->rule.granted && grant->rule.writable;
        if (!presets || !lets_write)
                return;

        struct view *view = &planner->view;
        const string_list names =
                names_in_view(view, view_locate(view, presets) ?: view_locate_absent(view, view->dead_end));
        list_each (name, &names)
                reserve_path(view, *name, S_IFDIR);

        const char *canonical = view_locate(view, presets);
        if (canonical)
                watchlist_add_own_file(view, canonical, S_IFDIR);
}

int mask_own_places(struct planner *planner, cloche_error *error)
{
        const char *data = place_for_data(planner->arena), *runtime = place_for_runtime(planner->arena);
        bool grants_any = false;

        if (data)
                TRY(guard_place(planner, data, true, error));
        TRY(guard_place(planner, runtime, true, error));
        guard_presets(planner);
        TRY(guard_private_place(planner, USUAL_PRIVATE_ROOT, error));
        if (!same(temporary_folder(), USUAL_PRIVATE_ROOT))
                TRY(guard_private_place(planner, temporary_folder(), error));
        if (planner->spec->private_root)
                guard_private_root(planner);
        /* The system's files seldom hold a private root, so without a grant that is left to leave_trace. */
        list_each (grant, &planner->view.placements)
                grants_any |= grant->rule.granted;
        if (grants_any)
                TRY(guard_noted_roots(planner, error));

        string_list others = other_places(planner->arena);
        list_each (other, &others)
                if (!same(*other, runtime) && !same(*other, data ?: ""))
                        TRY(guard_place(planner, *other, false, error));
        return 0;
}

static void trace_masks_from(struct planner *planner, size_t first)
{
        for (size_t i = first, traced = 0; i < planner->view.covers.count; i++) {
                const struct cover *cover = &planner->view.covers.items[i];

                if (cover->kind == COVER_MASK && S_ISDIR(cover->mark.type) &&
                    (traced++ < MOST_TRACED || after(path_name(cover->path), PRIVATE_PLACE_PREFIX)))
                        trace_hidden(planner->premises->trace, planner->arena, cover->path);
        }
}

/* Each lock delays every launch. The kernel's own folders hold no private directory, and where /bin and /lib
 * lead into /usr, the lock of that stands for them. */
static bool needs_tracing(const struct rule *rule)
{
        const bool is_part_of_system = !rule->granted && after(rule->source ?: "", "/usr/");

        return shows_host(rule) && rule->directory && !path_below(rule->source, "/sys") && !is_part_of_system;
}

/* Nobody moves the system's folders, so their paths will do. */
static void trace_grants(struct planner *planner)
{
        const struct trace *trace = planner->premises->trace;
        string_list parents = { 0 };
        size_t traced = 0;

        list_each (grant, &planner->view.placements) {
                const struct rule *rule = &grant->rule;

                if (!needs_tracing(rule))
                        continue;
                if (!rule->granted || traced++ < MOST_TRACED)
                        trace_shown(trace, planner->arena, rule->source, rule->granted);
                else
                        list_add(planner->arena, &parents, path_parent(planner->arena, rule->source));
        }
        list_sort_unique(&parents);
        list_each (parent, &parents)
                trace_shown_in(trace, planner->arena, *parent);
}

int leave_trace(struct planner *planner, cloche_error *error)
{
        const size_t covers = planner->view.covers.count;

        if (!planner->premises->trace)
                return 0;
        trace_masks_from(planner, 0);
        trace_grants(planner);
        /* A launch may have left its note since they were read, too early to find this trace. */
        if (trace_finds_claim(planner->premises->trace, NULL))
                TRY(guard_noted_roots(planner, error));
        trace_masks_from(planner, covers);
        return 0;
}
