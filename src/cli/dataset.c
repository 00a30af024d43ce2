/* `dataset`, and the running of a task, which `attempt` shares. */
#include "cli/task.h"

#include <signal.h>

static const int cancelling[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };

static _Atomic(cloche_task *) running;
static volatile sig_atomic_t caught;

static void cancel(int number)
{
        cloche_task *task = running;

        caught = number;
        if (task)
                cloche_task_cancel(task);
}

/* Until now there was nothing to clear up, so a signal could end this process at once. */
static void catch_signals(void)
{
        struct sigaction action = { .sa_handler = cancel, .sa_flags = SA_RESTART }, before;

        for (size_t i = 0; i < COUNT(cancelling); i++)
                /* Under nohup, SIGHUP stays ignored. */
                if (cancelling[i] != SIGHUP || sigaction(SIGHUP, NULL, &before) < 0 ||
                    before.sa_handler != SIG_IGN)
                        sigaction(cancelling[i], &action, NULL);
}

static bool chooses_exec_helpers(const struct invocation *invocation, const cloche_spec *spec)
{
        list_each (option, &invocation->known)
                if (option->group == CLOCHE_GROUP_EXEC && cloche_spec_has(spec, option->name))
                        return true;
        return false;
}

static int pass_on_exec_options(const struct invocation *invocation, cloche_spec *spec, cloche_error *error)
{
        list_each (option, &invocation->options)
                if (option->setting->group == CLOCHE_GROUP_EXEC)
                        TRY(cloche_spec_set(spec, option->setting->name, option->value, error));
        return 0;
}

static int configure(const struct invocation *invocation, cloche_task *task, cloche_error *error)
{
        if (invocation->operands.count)
                return fail(error, "%s takes only options; a program belongs in a launch file",
                            invocation->command->name);
        list_each (option, &invocation->options)
                if (option->setting->group == CLOCHE_GROUP_OWN)
                        TRY(cloche_task_set(task, option->setting->name, option->value, error));
        /* Each role has an option of its name. */
        list_each (option, &invocation->known) {
                cloche_spec *spec = cloche_task_spec(task, option->name);

                if (!spec)
                        continue;
                if (!chooses_exec_helpers(invocation, spec))
                        TRY(pass_on_exec_options(invocation, spec, error));
                /* An attempt sends these to its logs instead. */
                TRY(cloche_spec_connect(spec, CLOCHE_STDOUT, STDERR_FILENO, error));
                TRY(cloche_spec_connect(spec, CLOCHE_STDERR, STDERR_FILENO, error));
        }
        return 0;
}

int run_task(const struct invocation *invocation, cloche_task *task, cloche_error *error)
{
        scoped(cloche_secrets_free_pointer) cloche_secrets *secrets = NULL;

        if (!task)
                return fail_memory(error);
        TRY(configure(invocation, task, error));
        TRY(invocation_secrets(invocation, &secrets, error));

        running = task;
        catch_signals();
        int result = cloche_task_run(task, secrets, error);
        running = NULL;
        if (result < 0 && caught)
                error->status = 128 + caught;
        return result;
}

static int run(const struct invocation *invocation, cloche_error *error)
{
        scoped(cloche_task_free_pointer) cloche_task *task = cloche_dataset_new();

        return run_task(invocation, task, error);
}

const struct cli_command command_dataset = {
        .name = "dataset",
        .usage = "--materializer SPEC [--checker SPEC] [--params JSON] --out DIR",
        .summary = "make a dataset, with a receipt of how it was made",
        .groups = CLOCHE_GROUP_SECRETS | CLOCHE_GROUP_EXEC,
        .library_option = cloche_dataset_option,
        .run = run,
};
