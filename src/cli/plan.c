#include "cli/cli.h"

/* An engine's client, which a plan may ask about an image, gets this environment. */
static int blank_secret_sources(const struct invocation *invocation, cloche_error *error)
{
        list_each (option, &invocation->options) {
                const char *source = option->setting->group == CLOCHE_GROUP_SECRETS
                                             ? after(strchrnul(option->value, '='), "=env:")
                                             : NULL;

                if (source && getenv(source) && setenv(source, "", true) < 0)
                        return fail_memory(error);
        }
        return 0;
}

static int run(const struct invocation *invocation, cloche_error *error)
{
        scoped(cloche_spec_free_pointer) cloche_spec *spec = NULL;
        scoped_free char *json = NULL;

        TRY(invocation_spec(invocation, NULL, &spec, error));
        TRY(blank_secret_sources(invocation, error));
        TRY(cloche_plan(spec, &json, error));
        return print_line(json, error);
}

const struct cli_command command_plan = {
        .name = "plan",
        .usage = "[OPTIONS] [--] PROGRAM [ARG...]",
        .summary = "validate a launch and print it with its identity, starting nothing",
        .groups = CLOCHE_GROUPS_OF_RUN | CLOCHE_GROUP_SESSION,
        .takes_program = true,
        .run = run,
};
