#include "cli/cli.h"

static int run(const struct invocation *invocation, cloche_error *error)
{
        if (invocation->operands.count != 1)
                return fail(error, "logs takes one sandbox's name");
        return cloche_named_logs(invocation->operands.items[0], invocation_value(invocation, "follow"),
                                 cloche_fd_sink, &(int){ STDOUT_FILENO }, error);
}

const struct cli_command command_logs = {
        .name = "logs",
        .usage = "NAME [--follow]",
        .summary = "print the output of what runs in a sandbox's background",
        .options =
                (const cloche_option[]){
                        { .name = "follow", .letter = 'f', .help = "go on until the sandbox ends" }, { 0 } },
        .run = run,
};
