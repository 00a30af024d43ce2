#include "cli/task.h"

static int run(const struct invocation *invocation, cloche_error *error)
{
        scoped(cloche_task_free_pointer) cloche_task *task = cloche_attempt_new();

        return run_task(invocation, task, error);
}

const struct cli_command command_attempt = {
        .name = "attempt",
        .usage = "--implementation SPEC --evaluator SPEC --dataset DIR [--params JSON] --out DIR",
        .summary = "run an implementation on a dataset, evaluate it, and record both",
        .groups = CLOCHE_GROUP_SECRETS | CLOCHE_GROUP_EXEC,
        .library_option = cloche_attempt_option,
        .run = run,
};
