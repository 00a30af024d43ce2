/* What an image changes in a plan: where rules apply and what masks hide. */
#include "plan/steps.h"

#include <sys/stat.h>

#include "base/path.h"
#include "plan/view/layout.h"

static int follow(struct planner *planner, const char *path, struct spot *spot)
{
        return layout_follow(
                &(struct layout){ planner->arena, planner->plan->image.root, &planner->view, NULL }, path,
                spot);
}

static int compare_targets(const void *a, const void *b)
{
        return path_compare(((const struct placement *)a)->rule.target,
                            ((const struct placement *)b)->rule.target);
}

static int fit_placements(struct planner *planner, cloche_error *error)
{
        struct fitting fitting = { .image = { planner->arena, planner->plan->image.root, NULL, NULL } };
        struct view *view = &planner->view;
        size_t count = 0;

        list_sort(&view->placements, compare_targets);
        list_each (placement, &view->placements) {
                int kept = layout_fit(&fitting, &placement->rule, error);

                TRY(kept);
                if (kept)
                        view->placements.items[count++] = *placement;
        }
        view->placements.count = count;
        return 0;
}

struct masking {
        struct glob_walk walk;
        LIST(struct placement) masks;
};

static const char *locate_directory(struct glob_walk *walk, const char *directory)
{
        return planner_host_path(walk->planner, directory);
}

static void mask_match(struct glob_walk *walk, const char *path)
{
        struct masking *masking = (struct masking *)walk;
        struct planner *planner = walk->planner;
        struct stat status;
        struct spot spot;

        if (follow(planner, path, &spot) < 0 || !spot.on_host || stat(spot.on_host, &status) < 0)
                return;
        /* Through a link in the image, a mask can lead into a grant by a path that the host does not have. */
        if (spot.holder)
                view_cover(&planner->view, spot.on_host, COVER_MASK, NULL);
        else
                list_add(planner->arena, &masking->masks,
                         (struct placement){ .rule = { .kind = RULE_HIDE,
                                                       .directory = S_ISDIR(status.st_mode),
                                                       .source = "",
                                                       .target = spot.path } });
}

static int mask_in_image(struct planner *planner, cloche_error *error)
{
        struct masking masking = { .walk = { planner, locate_directory, mask_match } };
        const char *outer = NULL;

        list_each (given, &planner->spec->masks) {
                mask_match(&masking.walk, given->path);
                if (given->glob)
                        TRY(glob_each(&masking.walk, given->folder, given->glob, error));
        }
        list_sort(&masking.masks, compare_targets);
        list_each (mask, &masking.masks) {
                if (outer && path_below(mask->rule.target, outer))
                        continue;
                outer = mask->rule.target;
                TRY(view_check_target(outer, error));
                view_place(&planner->view, mask->rule, RANK_VOLUME);
        }
        return 0;
}

static int check_masks_lie_in_grants(struct planner *planner, cloche_error *error)
{
        list_each (given, &planner->spec->masks)
                if (!below_worker(given->path) &&
                    !planner_host_path(planner, given->glob ? given->folder : given->path))
                        return fail(error,
                                    "cannot mask %s: in an engine's image only granted paths can be masked; "
                                    "store the image with `cloche image load` and leave --backend out",
                                    given->path);
        return 0;
}

static void place_file(struct planner *planner, const char *folder, const char *name, const char *content)
{
        view_place(&planner->view,
                   (struct rule){ .kind = RULE_FILE,
                                  .source = content,
                                  .target = path_join(planner->arena, folder, name) },
                   RANK_SYSTEM);
}

/* Images leave /etc/hosts and /etc/resolv.conf to whoever runs them. */
static void name_loopback(struct planner *planner)
{
        struct spot spot;

        if (planner->plan->host_network || follow(planner, "/etc", &spot) < 0 || spot.holder)
                return;
        place_file(planner, spot.path, "hosts", LOOPBACK_NAMES);
        if (planner->plan->network.setup.resolves)
                place_file(planner, spot.path, "resolv.conf", RESOLVER_SETTINGS);
}

/* apt would switch to the user _apt for its downloads, and a sandbox has only one user. */
static void keep_apt_root(struct planner *planner)
{
        struct spot spot;

        const bool may_install = planner->plan->image.writable && (planner->spec->as_root || geteuid() == 0);

        if (may_install && follow(planner, "/etc/apt/apt.conf.d", &spot) == 0 && !spot.holder &&
            access(spot.on_host, F_OK) == 0)
                place_file(planner, spot.path, "99cloche", "APT::Sandbox::User \"root\";\n");
}

int fit_view_to_image(struct planner *planner, cloche_error *error)
{
        if (planner->plan->image.root) {
                /* Without this, a grant of the home directory would let the worker change the image store. */
                view_cover(&planner->view, arena_string(planner->arena, planner->premises->image->store),
                           COVER_READ_ONLY, NULL);
                TRY(fit_placements(planner, error));
                planner->git.first_mask = planner->view.covers.count;
                TRY(mask_in_image(planner, error));
                TRY(guard_masked_history(planner, error));
        } else if (planner->plan->image.writable) {
                return fail(error, "an engine's image cannot be written, since its files are not the "
                                   "worker's; store it with "
                                   "`cloche image load` and leave --backend out");
        } else {
                TRY(check_masks_lie_in_grants(planner, error));
        }
        name_loopback(planner);
        keep_apt_root(planner);
        return 0;
}
