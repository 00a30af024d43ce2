#include "cli/cli.h"

static int run(const struct invocation *invocation, cloche_error *error)
{
        if (!invocation->operands.count)
                return fail(error, "report takes the --out folders of suites, batches or attempts");
        return cloche_report(invocation->operands.items, invocation_value(invocation, "baseline"),
                             invocation_value(invocation, "format"), cloche_fd_sink, &(int){ STDOUT_FILENO },
                             error);
}

static const cloche_option options[] = {
        { .name = "baseline", .value = "NAME", .help = "give each figure also as a ratio to this row's" },
        { .name = "format",
          .value = "table|csv|json|markdown|html",
          .help = "what to print (default table)" },
        { 0 },
};

const struct cli_command command_write_report = {
        .name = "report",
        .usage = "DIR... [--baseline NAME] [--format FORMAT]",
        .summary = "sum up results, with medians, intervals and ratios",
        .options = options,
        .run = run,
};
