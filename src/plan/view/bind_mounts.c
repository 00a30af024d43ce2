/* Finds covered paths again in the host's other mounts of their file systems. */
#include "plan/view/twins.h"

#include "base/path.h"
#include "base/sorted.h"

/* `original` is the covered path or lies in it. */
static void cover_if_twin(struct planner *planner, const struct mounted *covered, const char *original,
                          const char *twin)
{
        const struct cover cover = planner->view.covers.items[covered->cover];

        if (!path_below(twin, covered->path) && view_reaches(&planner->view, twin) &&
            is_twin(planner->arena, original, twin))
                cover_twin(planner, &cover, twin);
}

static void cover_inside_mount(struct planner *planner, const mounted_list *covered,
                               const struct mounted *mount)
{
        for (size_t i = list_first_not_before(covered, mount, compare_origins); i < covered->count; i++) {
                const struct mounted *item = &covered->items[i];
                const char *rest = path_below(item->inner, mount->inner);

                if (!rest || !same(item->device, mount->device))
                        break;
                cover_if_twin(planner, item, item->path, path_join(planner->arena, mount->path, rest));
        }
}

/* For a mount of something that lies in a covered folder. */
static void cover_whole_mount(struct planner *planner, const mounted_list *covered,
                              const struct mounted *mount)
{
        struct arena *arena = planner->arena;

        for (struct mounted key = *mount; !same(key.inner, "/") && !arena->exhausted;) {
                key.inner = path_parent(arena, key.inner);

                const char *rest = path_below(mount->inner, key.inner);
                for (size_t i = list_first_not_before(covered, &key, compare_origins);
                     rest && i < covered->count && !compare_origins(&covered->items[i], &key); i++)
                        cover_if_twin(planner, &covered->items[i],
                                      path_join(arena, covered->items[i].path, rest), mount->path);
        }
}

/* There may be thousands of mounts and of covers, so each is looked up in a sorted list of the others. */
void cover_bind_mounts(struct planner *planner, size_t first)
{
        struct view *view = &planner->view;
        const mounted_list *mounts = host_mounts_load(&view->host_mounts, planner->arena);
        mounted_list covered = { 0 };

        for (size_t i = first; i < view->covers.count; i++)
                find_origins(planner->arena, mounts, view->covers.items[i].path, i, &covered);
        list_sort(&covered, compare_origins);
        list_each (mount, mounts)
                if (view_shows_part_of(view, mount->path)) {
                        cover_inside_mount(planner, &covered, mount);
                        cover_whole_mount(planner, &covered, mount);
                }
}
