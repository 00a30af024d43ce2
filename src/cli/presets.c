#include "cli/cli.h"

#include <sys/param.h>

#include "base/json.h"

static const char *text_of(const json_t *preset, const char *key)
{
        return json_string_value(json_object_get(preset, key)) ?: "";
}

static void add_row(struct buffer *table, int width, const json_t *preset)
{
        bool is_shipped = json_is_true(json_object_get(preset, "shipped"));
        char description[256];

        text_printable(bytes_of(text_of(preset, "description")), description, sizeof description);
        buffer_format(table, "\n%-*s  %-7s  %s", width, text_of(preset, "name"),
                      is_shipped ? "shipped" : "yours", description);
}

static int run(const struct invocation *invocation, cloche_error *error)
{
        scoped_free char *json = NULL;
        scoped_json json_t *presets = NULL;
        scoped_buffer struct buffer table = { 0 };
        int width = (int)strlen("NAME");
        json_t *preset;
        size_t index;

        if (invocation->operands.count)
                return fail(error, "presets takes no operand; --json gives each preset's file");
        TRY(cloche_preset_list(&json, error));
        if (invocation_value(invocation, "json"))
                return print_line(json, error);
        TRY(json_parse(bytes_of(json), "the list of presets", 0, &presets, error));
        json_array_foreach (presets, index, preset)
                width = MAX(width, (int)strlen(text_of(preset, "name")));
        buffer_format(&table, "%-*s  FROM     DESCRIPTION", width, "NAME");
        json_array_foreach (presets, index, preset)
                add_row(&table, width, preset);
        TRY(buffer_check(&table, error));
        return print_line(table.data, error);
}

const struct cli_command command_presets = {
        .name = "presets",
        .usage = "[--json]",
        .summary = "list the presets that --preset can apply",
        .options = (const cloche_option[]){ { .name = "json", .help = "print JSON, with each preset's file" },
                                            { 0 } },
        .run = run,
};
