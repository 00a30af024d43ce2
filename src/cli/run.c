#include "base/limit.h"
#include "cli/cli.h"
#include "cli/signals.h"
#include "spec/hook.h"

int wait_for_worker(cloche_worker *worker, cloche_error *error)
{
        int state;

        signals_forward_to(worker);
        while ((state = cloche_poll(worker, -1, error)) == 0)
                signals_follow_stop(worker);
        /* From here on nothing may come between the worker's status and the exit. */
        signals_hold();
        TRY(state);
        signals_follow_interrupt(worker);

        const cloche_result *result = cloche_worker_result(worker);
        if (result->reason == CLOCHE_LIMIT) {
                cloche_error notice;

                error_set_limit(&notice, result->limit);
                print_message("%s", notice.message);
        }
        return result->status;
}

int spawn_in_foreground(const struct invocation *invocation, cloche_spec *spec, const cloche_secrets *secrets,
                        int output, cloche_worker **worker, cloche_error *error)
{
        TRY(cloche_spec_connect(spec, CLOCHE_STDIN, STDIN_FILENO, error));
        TRY(cloche_spec_connect(spec, CLOCHE_STDOUT, output, error));
        TRY(cloche_spec_connect(spec, CLOCHE_STDERR, STDERR_FILENO, error));
        spec_allow_fork(spec, invocation->process_text, signals_hold);
        return cloche_spawn(spec, secrets, worker, error);
}

static int run(const struct invocation *invocation, cloche_error *error)
{
        scoped(cloche_secrets_free_pointer) cloche_secrets *secrets = NULL;
        scoped(cloche_spec_free_pointer) cloche_spec *spec = NULL;
        scoped(cloche_worker_free_pointer) cloche_worker *worker = NULL;

        TRY(invocation_secrets(invocation, &secrets, error));
        TRY(invocation_spec(invocation, secrets, &spec, error));
        TRY(spawn_in_foreground(invocation, spec, secrets, STDOUT_FILENO, &worker, error));
        return wait_for_worker(worker, error);
}

const struct cli_command command_run = {
        .name = "run",
        .usage = "[OPTIONS] [--] PROGRAM [ARG...]",
        .summary = "launch one worker and wait for it",
        .groups = CLOCHE_GROUPS_OF_RUN,
        .takes_program = true,
        .run = run,
};
