#include "cli/cli.h"

static int run(const struct invocation *invocation, cloche_error *error)
{
        int status = 0;

        if (!invocation->operands.count)
                return fail(error, "stop takes the names of sandboxes; `cloche ps` lists them");
        /* One wrong name does not leave the others running. */
        list_each (name, &invocation->operands)
                if (cloche_named_stop(*name, error) < 0) {
                        print_message("%s", error->message);
                        status = error->status;
                }
        return status;
}

const struct cli_command command_stop_sandbox = {
        .name = "stop",
        .usage = "NAME...",
        .summary = "end sandboxes and all that runs in them",
        .run = run,
};
