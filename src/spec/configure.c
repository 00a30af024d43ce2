/* Applies the options of a command line together. From those that bind secrets, a spec learns names and
 * files, and never a value. */
#include "secret/env_file.h"
#include "secret/secrets.h"
#include "spec/settings.h"

static void note_file(cloche_spec *spec, const char *path)
{
        if (path && !list_has(&spec->secret_files, path))
                list_add(&spec->values, &spec->secret_files, arena_string(&spec->values, path));
}

/* Gives the name that the option binds, which lives in `arena`, or NULL for a secrets file. */
static int note_option(cloche_spec *spec, const char *option, const char *value, struct arena *arena,
                       const char **name, cloche_error *error)
{
        struct bytes given;

        *name = NULL;
        if (!value)
                return fail(error, "--%s: expected a value", option);
        if (same(option, "secrets-file")) {
                note_file(spec, value);
        } else {
                TRY(secret_binding_name(value, &given, error));
                *name = arena_copy(arena, given);
                note_file(spec, after(value + given.size, "=file:"));
        }
        return spec_finish_change(spec, arena_check(arena, 0, error), error);
}

static int declare_entry(void *context, const char *name, const char *value, cloche_error *error)
{
        cloche_spec *spec = context;

        if (entry_is_secret(name, value))
                return cloche_spec_set(spec, "secret", name, error);
        list_add(&spec->values, &spec->plain_entries, arena_format(&spec->values, "%s=%s", name, value));
        return spec_finish_change(spec, 0, error);
}

static int declare(cloche_spec *spec, const cloche_argument *argument, const char *name, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };

        if (name)
                return cloche_spec_set(spec, argument->option, name, error);

        struct source source;
        TRY(env_file_read(&arena, argument->value, &source, declare_entry, NULL, spec, error));
        list_add(&spec->values, &spec->sources, source_copy(&spec->values, source));
        return spec_finish_change(spec, 0, error);
}

static bool declares(const cloche_spec *spec, const char *name, const char *placeholder)
{
        list_each (entry, &spec->entries)
                if (entry->kind == ENTRY_VALUE && same(entry->name, name) && same(entry->value, placeholder))
                        return true;
        return false;
}

static int expect_declared(const cloche_spec *spec, const char *option, const char *name, cloche_error *error)
{
        if (same(option, "secret-as-file") && declares(spec, name, SECRET_PLACEHOLDER))
                return fail(error,
                            "%s is declared as a variable; declare it as \"{secret_file}\", or bind it with "
                            "--secret",
                            name);
        /* A launch would find an unused secret by itself, but a plan has no values and must check the
         * declaration. */
        if (!spec->relays.count && !spec->injections.count && !declares(spec, name, SECRET_PLACEHOLDER) &&
            !declares(spec, name, SECRET_FILE_PLACEHOLDER))
                return fail(error,
                            "the secret %s is bound but not declared; give it the value \"{secret}\" in env",
                            name);
        return 0;
}

static bool binds_secret(const cloche_argument *argument)
{
        const struct setting *setting = setting_find(settings, bytes_of(argument->option));

        return setting && setting->group == CLOCHE_GROUP_SECRETS;
}

/* Declares the secrets that no option has named: the entries of secrets files, and what a host has bound
 * itself. */
static int declare_the_rest(cloche_spec *spec, const cloche_secrets *bound, const string_list *named,
                            cloche_error *error)
{
        for (size_t i = 0; i < cloche_secrets_count(bound); i++) {
                const char *name = cloche_secrets_name(bound, i);

                if (!sorted_has(named, name))
                        TRY(cloche_spec_set(spec, "secret", name, error));
        }
        list_each (entry, secrets_plain(bound))
                list_add(&spec->values, &spec->plain_entries, arena_string(&spec->values, *entry));
        return spec_finish_change(spec, 0, error);
}

static int apply_secret_options(cloche_spec *spec, const cloche_argument *arguments,
                                const cloche_argument *end, const cloche_secrets *bound, bool only_binds,
                                cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        string_list named = { 0 };
        const char *name;

        for (const cloche_argument *argument = arguments; argument < end; argument++) {
                if (!binds_secret(argument))
                        continue;
                TRY(note_option(spec, argument->option, argument->value, &arena, &name, error));
                if (name && only_binds)
                        TRY(expect_declared(spec, argument->option, name, error));
                /* A secrets file that was read is not read again for its names: it may be a pipe. */
                if (!only_binds && (name || !bound))
                        TRY(declare(spec, argument, name, error));
                if (name)
                        list_add(&arena, &named, name);
        }
        TRY(arena_check(&arena, 0, error));
        list_sort(&named, compare_strings);
        for (size_t i = 1; i < named.count; i++)
                if (same(named.items[i], named.items[i - 1]))
                        return fail(error, "the secret %s is bound twice; keep one", named.items[i]);
        return only_binds ? 0 : declare_the_rest(spec, bound, &named, error);
}

int cloche_spec_configure(cloche_spec *spec, const cloche_argument arguments[], size_t count,
                          const cloche_secrets *bound, cloche_error *error)
{
        bool has_launch_file = false;

        for (size_t i = 0; i < count; i++)
                if (same(arguments[i].option, "spec")) {
                        TRY(cloche_spec_load(spec, arguments[i].value ?: "", error));
                        has_launch_file = true;
                } else if (same(arguments[i].option, "preset")) {
                        TRY(cloche_spec_set(spec, "preset", arguments[i].value, error));
                }
        for (size_t i = 0; i < count; i++)
                if (!same(arguments[i].option, "spec") && !same(arguments[i].option, "preset") &&
                    !binds_secret(&arguments[i]))
                        TRY(cloche_spec_set(spec, arguments[i].option, arguments[i].value, error));
        return apply_secret_options(spec, arguments, count ? arguments + count : arguments, bound,
                                    has_launch_file, error);
}
