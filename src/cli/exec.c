#include "cli/cli.h"
#include "cli/signals.h"
#include "spec/hook.h"

static int make_command(const struct invocation *invocation, cloche_spec *command, cloche_error *error)
{
        list_each (option, &invocation->options)
                if (!same(option->setting->name, "detach"))
                        TRY(cloche_spec_set(command, option->setting->name, option->value, error));
        return cloche_spec_command(command, invocation->operands.items + 1, error);
}

static int execute(const struct invocation *invocation, cloche_error *error)
{
        scoped(cloche_spec_free_pointer) cloche_spec *command = cloche_spec_new();
        scoped(cloche_worker_free_pointer) cloche_worker *worker = NULL;
        const char *name = invocation->operands.items[0];

        if (invocation->operands.count < 2)
                return fail(
                        error,
                        "exec takes a sandbox's name and a program: cloche exec NAME -- PROGRAM [ARG...]");
        if (!command)
                return fail_memory(error);
        TRY(make_command(invocation, command, error));
        if (invocation_value(invocation, "detach"))
                return cloche_named_detach(name, command, error);
        for (cloche_stream stream = CLOCHE_STDIN; stream <= CLOCHE_STDERR; stream++)
                TRY(cloche_spec_connect(command, stream, (int)stream, error));
        spec_allow_fork(command, invocation->process_text, signals_hold);
        TRY(cloche_named_exec(name, command, &worker, error));
        return wait_for_worker(worker, error);
}

static int run(const struct invocation *invocation, cloche_error *error)
{
        const int status = execute(invocation, error);

        if (status < 0 && error->status == CLOCHE_STATUS_NOT_FOUND)
                return fail_advising(error,
                                     "a program from outside the system needs --tool at `cloche start`");
        return status;
}

// clang-format off
static const cloche_option options[] = {
        { .name = "env", .letter = 'e', .value = "KEY[=VALUE]", .help = "set a public value, or import KEY from this environment" },
        { .name = "env-file", .value = "FILE", .help = "import the values of an env file" },
        { .name = "public", .value = "NAME", .help = "this variable never looks secret" },
        { .name = "override", .value = "KEY=VALUE", .help = "replace a fixed variable on purpose" },
        { .name = "workdir", .letter = 'w', .value = "DIR", .help = "start in DIR" },
        { .name = "timeout", .value = "T", .help = "end this command after T" },
        { .name = "log-limit", .value = "BYTES", .help = "show no more of each stream" },
        { .name = "tty", .help = "give it a pseudo-terminal (default: if input and output are terminals)" },
        { .name = "no-tty", .help = "give it none" },
        { .name = "record", .value = "FILE", .help = "write a record of what ran" },
        { .name = "detach", .help = "return once it runs, and send its output to the log" },
        { 0 },
};
// clang-format on

const struct cli_command command_exec = {
        .name = "exec",
        .usage = "NAME [OPTIONS] [--] PROGRAM [ARG...]",
        .summary = "run a command in a started sandbox",
        .options = options,
        .takes_program = true,
        .names_before_program = 1,
        .run = run,
};
