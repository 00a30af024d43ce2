/* What a spec learns from the options that bind secrets: their names and their files, and never a value. */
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
        const struct setting *setting = setting_find(settings, bytes_of(option));
        struct bytes given;

        *name = NULL;
        if (!setting || setting->group != CLOCHE_GROUP_SECRETS || !value)
                return fail(error, "expected secret, secret-as-file or secrets-file, and its value");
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

int cloche_spec_declare_secret(cloche_spec *spec, const char *option, const char *value, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        const char *name;

        TRY(note_option(spec, option, value, &arena, &name, error));
        if (name)
                return cloche_spec_set(spec, option, name, error);

        struct source source;
        TRY(env_file_read(&arena, value, &source, declare_entry, NULL, spec, error));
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

int cloche_spec_expect_secret(cloche_spec *spec, const char *option, const char *value, cloche_error *error)
{
        scoped(arena_release) struct arena arena = { 0 };
        const char *name;

        TRY(note_option(spec, option, value, &arena, &name, error));
        if (!name)
                return 0;
        if (same(option, "secret-as-file") && declares(spec, name, SECRET_PLACEHOLDER))
                return fail(error,
                            "%s is declared as a variable; declare it as \"{secret_file}\", or bind it with "
                            "--secret",
                            name);
        /* A launch finds this out for itself, but a plan binds nothing. */
        if (!spec->relays.count && !spec->injections.count && !declares(spec, name, SECRET_PLACEHOLDER) &&
            !declares(spec, name, SECRET_FILE_PLACEHOLDER))
                return fail(error,
                            "the secret %s is bound but not declared; give it the value \"{secret}\" in env",
                            name);
        return 0;
}

int cloche_spec_import_plain(cloche_spec *spec, const cloche_secrets *secrets, cloche_error *error)
{
        list_each (entry, secrets_plain(secrets))
                list_add(&spec->values, &spec->plain_entries, arena_string(&spec->values, *entry));
        return spec_finish_change(spec, 0, error);
}
