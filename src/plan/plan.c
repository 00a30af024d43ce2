#include "plan/plan.h"

#include "base/path.h"
#include "plan/kept.h"
#include "plan/view/layout.h"

void plan_release(struct plan *plan)
{
        arena_release(&plan->arena);
}

const struct variable *plan_variable(const struct plan *plan, const char *name)
{
        /* This works because the name is the first member of a variable. */
        return bsearch(&name, plan->variables.items, plan->variables.count, sizeof(struct variable),
                       compare_strings);
}

const char *plan_state_in_place(const struct plan *plan, const char *private_directory)
{
        return same(private_directory, SANDBOX_PRIVATE_DIRECTORY) ? NULL : plan->state;
}

const char *plan_private_folder(const struct plan *plan, const char *private_directory, const char *below)
{
        const char *state = plan_state_in_place(plan, private_directory);

        return state && below && is_kept(below) ? state : private_directory;
}

const char *plan_start_folder(const struct plan *plan, struct arena *arena, const char *private_directory)
{
        const char *below = path_below(plan->working_directory, WORKER_PLACEHOLDER);

        return plan_realize(arena, plan->working_directory,
                            plan_private_folder(plan, private_directory, below));
}

const char *plan_realize(struct arena *arena, const char *path, const char *private_directory)
{
        const char *below = path_below(path, WORKER_PLACEHOLDER);

        return below ? path_join(arena, private_directory, below) : path;
}

const char *plan_host_path(const struct plan *plan, struct arena *arena, const char *path)
{
        const struct layout layout = { .arena = arena, .root = plan->image.root, .access = &plan->access };

        return plan->profile->sandboxed
                       ? layout_host_path(&layout, plan_realize(arena, path, SANDBOX_PRIVATE_DIRECTORY))
                       : path;
}
