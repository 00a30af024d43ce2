/* What an image changes in a plan: where mounts land and what masks hide. */
#include "plan/view/image.h"

#include <sys/stat.h>

#include "base/path.h"
#include "plan/engine.h"
#include "plan/steps.h"
#include "plan/view/layout.h"

int resolve_image(struct plan *plan, const cloche_secrets *secrets, cloche_error *error)
{
        if (!plan->spec->image)
                return 0;
        if (backend_is_container(plan->spec->backend))
                return engine_find_image(plan, secrets, &plan->image_variables, error);
        TRY(image_find(&plan->arena, plan->spec->image, &plan->stored_image, error));
        plan->image = (struct image){ plan->stored_image.root, plan->stored_image.digest };
        plan->image_variables = plan->stored_image.environment;
        return 0;
}

static int follow(struct plan *plan, const char *path, struct spot *spot)
{
        return layout_follow(&(struct layout){ &plan->arena, plan->image.root, &plan->view }, path, spot);
}

const char *plan_host_path(struct plan *plan, const char *path)
{
        struct spot spot;

        if (!plan->profile->sandboxed)
                return path;
        if (follow(plan, plan_realize(&plan->arena, path, SANDBOX_PRIVATE_DIRECTORY), &spot) < 0)
                return NULL;
        errno = ENOENT;
        return spot.on_host;
}

static int compare_targets(const void *a, const void *b)
{
        return path_compare(((const struct placement *)a)->mount.target,
                            ((const struct placement *)b)->mount.target);
}

static int fit_placements(struct plan *plan, cloche_error *error)
{
        struct fitting fitting = { .image = { &plan->arena, plan->image.root, NULL } };
        struct view *view = &plan->view;
        size_t count = 0;

        list_sort(&view->placements, compare_targets);
        list_each (placement, &view->placements) {
                int kept = layout_fit(&fitting, &placement->mount, error);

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
        return plan_host_path(walk->plan, directory);
}

static void mask_match(struct glob_walk *walk, const char *path)
{
        struct masking *masking = (struct masking *)walk;
        struct plan *plan = walk->plan;
        struct stat status;
        struct spot spot;

        if (follow(plan, path, &spot) < 0 || !spot.on_host || stat(spot.on_host, &status) < 0)
                return;
        /* The image's links give a grant spellings that the host does not know. */
        if (spot.holder)
                view_cover(&plan->view, spot.on_host, COVER_MASK, NULL);
        else
                list_add(&plan->arena, &masking->masks,
                         (struct placement){
                                 .mount = { .kind = S_ISDIR(status.st_mode) ? MOUNT_EMPTY : MOUNT_FILE,
                                            .directory = S_ISDIR(status.st_mode),
                                            .source = "",
                                            .target = spot.path } });
}

static int mask_in_image(struct plan *plan, cloche_error *error)
{
        struct masking masking = { .walk = { plan, locate_directory, mask_match } };
        const char *outer = NULL;

        list_each (given, &plan->spec->masks) {
                mask_match(&masking.walk, given->path);
                if (given->glob)
                        TRY(glob_each(&masking.walk, given->folder, given->glob, error));
        }
        list_sort(&masking.masks, compare_targets);
        list_each (mask, &masking.masks) {
                if (outer && path_below(mask->mount.target, outer))
                        continue;
                outer = mask->mount.target;
                TRY(view_check_target(outer, error));
                view_place(&plan->view, mask->mount, RANK_VOLUME);
        }
        return 0;
}

static int check_masks_lie_in_grants(struct plan *plan, cloche_error *error)
{
        list_each (given, &plan->spec->masks)
                if (!plan_host_path(plan, given->glob ? given->folder : given->path))
                        return fail(error,
                                    "cannot mask %s: in an engine's image only granted paths can be masked; "
                                    "store the image with `cloche image load` and leave --backend out",
                                    given->path);
        return 0;
}

static void place_file(struct plan *plan, const char *folder, const char *name, const char *content)
{
        view_place(&plan->view,
                   (struct mount){ .kind = MOUNT_FILE,
                                   .source = content,
                                   .target = path_join(&plan->arena, folder, name) },
                   RANK_SYSTEM);
}

/* Images leave these files to whoever runs them. */
static void name_loopback(struct plan *plan)
{
        struct spot spot;

        if (plan->host_network || follow(plan, "/etc", &spot) < 0 || spot.holder)
                return;
        place_file(plan, spot.path, "hosts", LOOPBACK_NAMES);
        if (plan->network.setup.resolves)
                place_file(plan, spot.path, "resolv.conf", RESOLVER_SETTINGS);
}

int fit_view_to_image(struct plan *plan, cloche_error *error)
{
        if (plan->image.root) {
                /* A grant of the home directory would otherwise let the worker change it. */
                view_cover(&plan->view, plan->stored_image.store, COVER_READ_ONLY, NULL);
                TRY(fit_placements(plan, error));
                plan->git.first_mask = plan->view.covers.count;
                TRY(mask_in_image(plan, error));
                TRY(guard_masked_history(plan, error));
        } else {
                TRY(check_masks_lie_in_grants(plan, error));
        }
        name_loopback(plan);
        return 0;
}
