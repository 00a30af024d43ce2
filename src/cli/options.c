/* Reads options by the table of settings. Not with getopt_long: its messages quote what was typed, and the
 * abbreviations that it accepts would break as options are added. */
#include "cli/cli.h"

#include "base/suggest.h"

static void list_known_options(struct invocation *invocation)
{
        const struct cli_command *command = invocation->command;

        for (const cloche_option *option = command->options; option && option->name; option++)
                list_add(invocation->arena, &invocation->known, *option);
        for (size_t i = 0; command->library_option && command->library_option(i).name; i++)
                list_add(invocation->arena, &invocation->known, command->library_option(i));
        for (size_t i = 0; cloche_spec_option(i).name; i++)
                list_add(invocation->arena, &invocation->known, cloche_spec_option(i));
}

bool command_takes(const struct cli_command *command, const cloche_option *option)
{
        return option->group == CLOCHE_GROUP_OWN || (option->group & command->groups);
}

static int find_short(const struct invocation *invocation, const char *word, struct given_option *option,
                      cloche_error *error)
{
        list_each (known, &invocation->known)
                if (known->letter == word[1]) {
                        *option = (struct given_option){ known, word[2] ? word + 2 : NULL };
                        return 0;
                }
        return fail(error, "unknown option %.2s; `cloche %s --help` lists them", word,
                    invocation->command->name);
}

static int find_long(const struct invocation *invocation, const char *word, struct given_option *option,
                     cloche_error *error)
{
        const struct bytes name = { word + 2, strcspn(word + 2, "=") };
        const char *rest = name.data + name.size;
        struct suggestion best = { .typed = name };

        list_each (known, &invocation->known)
                if (strncmp(known->name, name.data, name.size) == 0 && !known->name[name.size]) {
                        *option = (struct given_option){ known, *rest ? rest + 1 : NULL };
                        return 0;
                }
        list_each (known, &invocation->known)
                suggestion_consider(&best, known->name);
        return fail_unknown_option(&best, false, error);
}

static int parse_option(struct invocation *invocation, char ***word, cloche_error *error)
{
        struct given_option option = { 0 };

        TRY(((**word)[1] == '-' ? find_long : find_short)(invocation, **word, &option, error));
        const cloche_option *setting = option.setting;
        if (!command_takes(invocation->command, setting))
                return fail(error, "%s does not take --%s", invocation->command->name, setting->name);
        if (setting->value && !option.value && (*word)[1])
                option.value = *++*word;
        if (setting->value && (!option.value || !*option.value))
                return fail(error, "--%s: expected %s", setting->name, setting->value);
        if (!setting->value && option.value)
                return fail(error, "--%s: takes no value", setting->name);
        list_add(invocation->arena, &invocation->options, option);
        return 0;
}

int invocation_parse(struct invocation *invocation, char **arguments, cloche_error *error)
{
        bool options_ended = false;

        list_known_options(invocation);
        TRY(arena_check(invocation->arena, 0, error));
        for (char **word = arguments; *word; word++) {
                if (options_ended || **word != '-' || same(*word, "-")) {
                        list_add(invocation->arena, &invocation->operands, *word);
                        options_ended |=
                                invocation->command->takes_program &&
                                invocation->operands.count > invocation->command->names_before_program;
                } else if (same(*word, "--")) {
                        options_ended = true;
                } else if (same(*word, "--help") || same(*word, "-h")) {
                        invocation->wants_help = true;
                } else {
                        TRY(parse_option(invocation, &word, error));
                }
        }
        list_add(invocation->arena, &invocation->operands, NULL);
        invocation->operands.count--;
        return arena_check(invocation->arena, 0, error);
}

const char *invocation_value(const struct invocation *invocation, const char *name)
{
        const char *value = NULL;

        list_each (option, &invocation->options)
                if (same(option->setting->name, name))
                        value = option->value ?: "";
        return value;
}

int invocation_secrets(const struct invocation *invocation, cloche_secrets **bound, cloche_error *error)
{
        scoped(cloche_secrets_free_pointer) cloche_secrets *secrets = cloche_secrets_new();

        if (!secrets)
                return fail_memory(error);
        list_each (option, &invocation->options) {
                if (same(option->setting->name, "secrets-file"))
                        TRY(cloche_secrets_load(secrets, option->value, error));
                else if (option->setting->group == CLOCHE_GROUP_SECRETS)
                        TRY(cloche_secrets_read(secrets, option->value, error));
        }
        *bound = take(secrets);
        return 0;
}

int invocation_spec(const struct invocation *invocation, const cloche_secrets *bound, cloche_spec **made,
                    cloche_error *error)
{
        scoped(cloche_spec_free_pointer) cloche_spec *spec = cloche_spec_new();
        LIST(cloche_argument) arguments = { 0 };

        if (!spec)
                return fail_memory(error);
        list_each (option, &invocation->options)
                if (option->setting->group != CLOCHE_GROUP_OWN)
                        list_add(invocation->arena, &arguments,
                                 (cloche_argument){ option->setting->name, option->value });
        TRY(arena_check(invocation->arena, 0, error));
        TRY(cloche_spec_configure(spec, arguments.items, arguments.count, bound, error));
        if (invocation->operands.count)
                TRY(cloche_spec_command(spec, invocation->operands.items, error));
        *made = take(spec);
        return 0;
}
