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

int invocation_apply(const struct invocation *invocation, unsigned groups, cloche_spec *spec,
                     cloche_error *error)
{
        list_each (option, &invocation->options)
                if ((option->setting->group & groups & ~(unsigned)CLOCHE_GROUP_SECRETS) &&
                    !same(option->setting->name, "spec"))
                        TRY(cloche_spec_set(spec, option->setting->name, option->value, error));
        return 0;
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

/* A secrets file that was read is not read again for its names: it may be a pipe. */
static int declare_options(const struct invocation *invocation, bool files_were_read, bool only_binds,
                           cloche_spec *spec, string_list *names, cloche_error *error)
{
        list_each (option, &invocation->options) {
                const char *name = option->setting->name, *value = option->value;
                bool is_file = same(name, "secrets-file");

                if (option->setting->group != CLOCHE_GROUP_SECRETS)
                        continue;
                TRY(only_binds || (is_file && files_were_read)
                            ? cloche_spec_expect_secret(spec, name, value, error)
                            : cloche_spec_declare_secret(spec, name, value, error));
                if (!is_file)
                        list_add(invocation->arena, names,
                                 arena_copy(invocation->arena, (struct bytes){ value, strcspn(value, "=") }));
        }
        return arena_check(invocation->arena, 0, error);
}

static int declare_secrets(const struct invocation *invocation, const cloche_secrets *bound,
                           cloche_spec *spec, cloche_error *error)
{
        bool only_binds = invocation_value(invocation, "spec");
        string_list names = { 0 };

        TRY(declare_options(invocation, bound, only_binds, spec, &names, error));
        list_sort(&names, compare_strings);
        for (size_t i = 1; i < names.count; i++)
                if (same(names.items[i], names.items[i - 1]))
                        return fail(error, "the secret %s is bound twice; keep one", names.items[i]);
        if (only_binds)
                return 0;
        for (size_t i = 0; i < cloche_secrets_count(bound); i++) {
                const char *name = cloche_secrets_name(bound, i);

                if (!names.count || !bsearch(&name, names.items, names.count, sizeof name, compare_strings))
                        TRY(cloche_spec_set(spec, "secret", name, error));
        }
        return cloche_spec_import_plain(spec, bound, error);
}

int invocation_spec(const struct invocation *invocation, const cloche_secrets *bound, cloche_spec **made,
                    cloche_error *error)
{
        scoped(cloche_spec_free_pointer) cloche_spec *spec = cloche_spec_new();

        if (!spec)
                return fail_memory(error);
        list_each (option, &invocation->options)
                if (same(option->setting->name, "spec"))
                        TRY(cloche_spec_load(spec, option->value, error));
        TRY(invocation_apply(invocation, invocation->command->groups, spec, error));
        TRY(declare_secrets(invocation, bound, spec, error));
        if (invocation->operands.count)
                TRY(cloche_spec_command(spec, invocation->operands.items, error));
        *made = take(spec);
        return 0;
}
