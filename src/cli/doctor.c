#include "cli/cli.h"

#include "base/json.h"

static int print_checks(struct arena *arena, json_t *checks, cloche_error *error)
{
        for (size_t i = 0; i < json_array_size(checks); i++) {
                json_t *check = json_array_get(checks, i);
                const char *line = arena_format(arena, "%-7s %-9s %s",
                                                json_string_value(json_object_get(check, "status")),
                                                json_string_value(json_object_get(check, "name")),
                                                json_string_value(json_object_get(check, "detail")));

                TRY(arena_check(arena, print_line(line, error), error));
        }
        return 0;
}

static int run(const struct invocation *invocation, cloche_error *error)
{
        scoped(cloche_secrets_free_pointer) cloche_secrets *secrets = NULL;
        scoped(cloche_spec_free_pointer) cloche_spec *spec = NULL;
        scoped_free char *text = NULL;
        scoped_json json_t *findings = NULL;

        TRY(invocation_secrets(invocation, &secrets, error));
        TRY(invocation_spec(invocation, secrets, &spec, error));
        TRY(cloche_doctor(spec, secrets, &text, error));
        TRY(json_parse(bytes_of(text), "the findings", 0, &findings, error));
        TRY(invocation_value(invocation, "json")
                    ? print_line(text, error)
                    : print_checks(invocation->arena, json_object_get(findings, "checks"), error));
        return json_is_true(json_object_get(findings, "ok")) ? 0 : CLOCHE_STATUS_FAILED;
}

static const cloche_option options[] = {
        { .name = "json", .help = "print the findings as JSON" },
        { 0 },
};

const struct cli_command command_doctor = {
        .name = "doctor",
        .usage = "[OPTIONS] [--json] [[--] PROGRAM [ARG...]]",
        .summary = "check that a launch would work on this host, and say how to fix what fails",
        .groups = CLOCHE_GROUPS_OF_RUN,
        .options = options,
        .takes_program = true,
        .run = run,
};
