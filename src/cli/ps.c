#include "cli/cli.h"

#include "base/json.h"

static const char *text_of(const json_t *sandbox, const char *key)
{
        return json_string_value(json_object_get(sandbox, key)) ?: "-";
}

static void add_row(struct buffer *table, int width, const json_t *sandbox)
{
        char workspace[1024];

        buffer_format(table, "\n%-*s  ", width, text_of(sandbox, "name"));
        if (!json_object_get(sandbox, "pid")) {
                buffer_format(table, "(is starting, or does not answer)");
                return;
        }
        text_printable(bytes_of(text_of(sandbox, "workspace")), workspace, sizeof workspace);
        buffer_format(table, "%-7lld  %-20s  %-7lld  %s", json_integer_value(json_object_get(sandbox, "pid")),
                      text_of(sandbox, "started"), json_integer_value(json_object_get(sandbox, "running")),
                      workspace);
}

static int run(const struct invocation *invocation, cloche_error *error)
{
        scoped_free char *json = NULL;
        scoped_json json_t *sandboxes = NULL;
        scoped_buffer struct buffer table = { 0 };
        int width = (int)strlen("NAME");
        json_t *sandbox;
        size_t index;

        if (invocation->operands.count)
                return fail(error, "ps takes no operand");
        TRY(cloche_named_list(&json, error));
        if (invocation_value(invocation, "json"))
                return print_line(json, error);
        TRY(json_parse(bytes_of(json), "the list of sandboxes", 0, &sandboxes, error));
        json_array_foreach (sandboxes, index, sandbox)
                if ((int)strlen(text_of(sandbox, "name")) > width)
                        width = (int)strlen(text_of(sandbox, "name"));
        buffer_format(&table, "%-*s  %-7s  %-20s  RUNNING  WORKSPACE", width, "NAME", "PID", "STARTED");
        json_array_foreach (sandboxes, index, sandbox)
                add_row(&table, width, sandbox);
        TRY(buffer_check(&table, error));
        return print_line(table.data, error);
}

const struct cli_command command_ps = {
        .name = "ps",
        .usage = "[--json]",
        .summary = "list the started sandboxes",
        .options = (const cloche_option[]){ { .name = "json", .help = "print JSON" }, { 0 } },
        .run = run,
};
