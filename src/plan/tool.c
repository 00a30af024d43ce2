/* Makes the program and each --tool usable. */
#include "plan/steps.h"

#include "base/path.h"

static int add_tool(struct plan *plan, const char *path, cloche_error *error)
{
        list_add(&plan->arena, &plan->search_path, path_parent(&plan->arena, path));
        if (!plan->profile->sandboxed)
                return 0;
        return view_show(&plan->view, &(struct grant){ .path = path, .rank = RANK_TOOL }, error);
}

int resolve_tools(struct plan *plan, cloche_error *error)
{
        if (!plan->program_error.status && !plan->spec->image)
                TRY(add_tool(plan, plan->program, error));
        list_each (name, &plan->spec->tools) {
                cloche_error missing;
                const char *path;

                if (find_program(&plan->arena, *name, NULL, &path, &missing) < 0)
                        return fail(error, "--tool: %s", missing.message);
                TRY(add_tool(plan, path, error));
        }
        return 0;
}
