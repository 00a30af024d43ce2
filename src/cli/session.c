#include "cli/cli.h"

static int run(const struct invocation *invocation, cloche_error *error)
{
        return fail(error, "%s is not part of this version", invocation->command->name);
}

const struct cli_command command_session = {
        .name = "session", .usage = "", .summary = "not part of this version", .run = run
};
