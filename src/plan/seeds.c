/* --seed: files that the private directory starts with. */
#include "plan/steps.h"

void resolve_seeds(struct planner *planner)
{
        const string_list *given = &planner->spec->seeds;
        private_file_list *seeds = &planner->plan->seeds;

        /* Backwards, because the last seed for a path wins. */
        for (size_t i = given->count; i--;) {
                const char *entry = given->items[i] + strlen(WORKER_PLACEHOLDER),
                           *equals = strchr(entry, '=');
                struct private_file seed = {
                        arena_copy(planner->arena, (struct bytes){ entry, (size_t)(equals - entry) }),
                        arena_string(planner->arena, equals + 1),
                };
                bool is_replaced = false;

                list_each (later, seeds)
                        is_replaced |= same(later->path, seed.path);
                if (!is_replaced)
                        list_add(planner->arena, seeds, seed);
        }
}
