/* The settings that declare variables. */
#include "spec/apply.h"

#include "secret/names.h"

/* A malformed name may be a value that was typed in its place, so the message does not show it. */
static int check_name(struct bytes name, bool is_imported, cloche_error *error)
{
        if (is_imported)
                return is_imported_name(name)
                               ? 0
                               : fail(error, "a variable's name must match " IMPORTED_NAME_PATTERN);
        return is_variable_name(name) ? 0
                                      : fail(error, "a variable's name must match [A-Za-z_][A-Za-z0-9_]*");
}

static int add_entry(const struct assignment *assignment, enum entry_kind kind, const char *value,
                     cloche_error *error)
{
        cloche_spec *spec = assignment->spec;
        struct bytes name = { assignment->value, strcspn(assignment->value, "=") };

        TRY(check_name(name, kind == ENTRY_IMPORT, error));
        list_add(&spec->values, &spec->entries,
                 (struct entry){ kind, arena_copy(&spec->values, name), arena_string(&spec->values, value),
                                 assignment->folder != NULL, NULL });
        return 0;
}

int apply_env(const struct assignment *assignment, cloche_error *error)
{
        const char *equals = strchr(assignment->value, '=');

        if (assignment->folder && (!equals || same(equals + 1, IMPORTED_PLACEHOLDER)))
                return fail(error,
                            "a launch file cannot ask for the caller's variables; pass -e KEY with it");
        return add_entry(assignment, equals ? ENTRY_VALUE : ENTRY_IMPORT, equals ? equals + 1 : "", error);
}

int apply_override(const struct assignment *assignment, cloche_error *error)
{
        const char *equals = strchr(assignment->value, '=');

        return equals ? add_entry(assignment, ENTRY_OVERRIDE, equals + 1, error)
                      : fail(error, "expected KEY=VALUE");
}

int apply_env_file(const struct assignment *assignment, cloche_error *error)
{
        cloche_spec *spec = assignment->spec;
        struct entry file = { .kind = ENTRY_ENV_FILE, .from_file = true };

        TRY(assignment_path(assignment, assignment->value, &file.value, error));
        list_add(&spec->values, &spec->entries, file);
        TRY(arena_check(&spec->values, 0, error));

        struct entry *place = &spec->entries.items[spec->env_file_position++];
        memmove(place + 1, place, (spec->entries.count - spec->env_file_position) * sizeof file);
        *place = file;
        return 0;
}

int apply_public(const struct assignment *assignment, cloche_error *error)
{
        cloche_spec *spec = assignment->spec;

        TRY(check_name(bytes_of(assignment->value), true, error));
        list_add(&spec->values, &spec->public_names, arena_string(&spec->values, assignment->value));
        return 0;
}

int refuse_secrets_file(const struct assignment *assignment, cloche_error *error)
{
        return fail(error,
                    "only the caller names a secret's source; declare \"NAME\": \"" SECRET_PLACEHOLDER
                    "\" in env, and bind it with %s",
                    assignment->folder ? "--secret or --secrets-file"
                                       : "cloche_secrets_read or cloche_secrets_load");
}

static int declare(const struct assignment *assignment, const char *placeholder, cloche_error *error)
{
        if (strchr(assignment->value, '='))
                return refuse_secrets_file(assignment, error);
        return add_entry(assignment, ENTRY_VALUE, placeholder, error);
}

int declare_secret(const struct assignment *assignment, cloche_error *error)
{
        return declare(assignment, SECRET_PLACEHOLDER, error);
}

int declare_secret_file(const struct assignment *assignment, cloche_error *error)
{
        return declare(assignment, SECRET_FILE_PLACEHOLDER, error);
}

/* Entries replace each other only within one sort. A secret and a public value of the same name both stay, so
 * that planning refuses the pair. */
static int sort_of(const struct entry *entry)
{
        int channel =
                same(entry->value, SECRET_PLACEHOLDER) + 2 * same(entry->value, SECRET_FILE_PLACEHOLDER);

        return ((int)entry->kind * 3 + channel) * 2 + entry->from_file;
}

static int compare_subjects(const struct entry *a, const struct entry *b)
{
        return sort_of(a) - sort_of(b) ?: strcmp(a->name, b->name);
}

static int compare_entries(const void *left, const void *right)
{
        const struct entry *a = *(struct entry *const *)left, *b = *(struct entry *const *)right;

        return compare_subjects(a, b) ?: a < b ? -1 : 1;
}

void spec_drop_replaced_entries(cloche_spec *spec)
{
        scoped(arena_release) struct arena arena = { 0 };
        LIST(struct entry *) sorted = { 0 };
        size_t kept = 0, before_position = 0;

        list_each (entry, &spec->entries)
                if (entry->kind != ENTRY_ENV_FILE)
                        list_add(&arena, &sorted, entry);
        list_sort(&sorted, compare_entries);
        for (size_t i = 1; i < sorted.count; i++)
                if (compare_subjects(sorted.items[i - 1], sorted.items[i]) == 0)
                        sorted.items[i - 1]->value = NULL;
        for (size_t i = 0; i < spec->entries.count; i++)
                if (spec->entries.items[i].value) {
                        before_position += i < spec->env_file_position;
                        spec->entries.items[kept++] = spec->entries.items[i];
                }
        spec->entries.count = kept;
        spec->env_file_position = before_position;
}
