/* --help, from the tables of commands and settings. */
#include "cli/cli.h"

enum {
        HELP_COLUMN = 34,
};

static const char *group_heading(cloche_group group)
{
        static const char *const headings[] = { "Environment", "Secrets",      "Sandbox",
                                                "Network",     "Exec helpers", "Limits",
                                                "Output",      "Launch",       "Sessions" };

        return group == CLOCHE_GROUP_OWN ? "Options" : headings[__builtin_ctz(group)];
}

static void describe_option(struct buffer *text, const cloche_option *setting)
{
        size_t start = text->size;

        if (setting->letter)
                buffer_format(text, "  -%c, --%s", setting->letter, setting->name);
        else
                buffer_format(text, "      --%s", setting->name);
        if (setting->value)
                buffer_format(text, " %s", setting->value);

        int width = (int)(text->size - start);
        if (width + 2 > HELP_COLUMN) {
                buffer_format(text, "\n");
                width = 0;
        }
        buffer_format(text, "%*s%s\n", HELP_COLUMN - width, "", setting->help);
}

static void describe_options(struct buffer *text, const struct invocation *invocation)
{
        list_each (option, &invocation->known) {
                if (!command_takes(invocation->command, option))
                        continue;
                if (option == invocation->known.items || option->group != option[-1].group)
                        buffer_format(text, "\n%s:\n", group_heading(option->group));
                describe_option(text, option);
        }
}

int print_help(const struct invocation *invocation, cloche_error *error)
{
        const struct cli_command *command = invocation->command;
        scoped_buffer struct buffer text = { 0 };

        buffer_format(&text, "Usage: cloche %s %s\n%c%s.\n", command->name, command->usage,
                      command->summary[0] & ~0x20, command->summary + 1);
        describe_options(&text, invocation);
        buffer_format(&text, "\nThe manual: man cloche");
        TRY(buffer_check(&text, error));
        return print_line(text.data, error);
}

int print_overview(cloche_error *error)
{
        scoped_buffer struct buffer text = { 0 };

        buffer_format(&text, "Usage: cloche COMMAND [OPTIONS]\n"
                             "Launch workers that inherit nothing and leak nothing.\n\nCommands:\n");
        for (const struct cli_command *const *command = cli_commands; *command; command++)
                buffer_format(&text, "  %-9s%s\n", (*command)->name, (*command)->summary);
        buffer_format(&text, "\nExample: cloche run -C . --secret TOKEN=file:token.txt -- make test\n"
                             "`cloche COMMAND --help` lists a command's options.");
        TRY(buffer_check(&text, error));
        return print_line(text.data, error);
}
