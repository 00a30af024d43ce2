/* Launch files: JSON with the long options as keys. */
#include "spec/launch_file.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "spec/apply.h"

int assign_relay(const struct assignment *assignment, const json_t *relay, cloche_error *error)
{
        cloche_spec *spec = assignment->spec;
        scoped_buffer struct buffer text = { 0 };

        if (!json_is_object(relay))
                return fail(error, "a relay is a JSON object");
        spec->given[assignment->setting - settings] = true;
        TRY(json_write(relay, JSON_COMPACT, &text, error));
        return append_text(&(struct assignment){ spec, assignment->setting, text.data, NULL }, error);
}

static int apply_scalar(struct assignment assignment, const json_t *value, cloche_error *error)
{
        const struct setting *setting = assignment.setting;
        scoped_buffer struct buffer number = { 0 };

        if (json_is_object(value) && setting->apply == apply_relay)
                return assign_relay(&assignment, value, error);
        if (json_is_number(value) && (setting->shape == SHAPE_NUMBER || same(setting->name, "allow-port")))
                TRY(json_write(value, JSON_REAL_PRECISION(15), &number, error));
        else if (!json_is_string(value))
                return fail(error, "expected %s as a string", setting->value);
        assignment.value = number.data ? number.data : json_string_value(value);
        return setting_apply(&assignment, error);
}

static int apply_map(struct assignment assignment, json_t *map, cloche_error *error)
{
        struct arena *arena = &assignment.spec->values;
        const char *name;
        json_t *value;

        json_object_foreach (map, name, value) {
                if (!is_variable_name(bytes_of(name)))
                        return fail(error, "a variable's name must match [A-Za-z_][A-Za-z0-9_]*");
                if (json_is_integer(value) && assignment.setting->apply == apply_rlimit)
                        assignment.value = arena_format(arena, "%s=%lld", name, json_integer_value(value));
                else if (json_is_string(value))
                        assignment.value = arena_format(arena, "%s=%s", name, json_string_value(value));
                else
                        return fail(error, "the value of %s must be a string", name);
                TRY(setting_apply(&assignment, error));
        }
        return 0;
}

/* A seed is a text, a list of its lines, or an object that is written as JSON. */
static int write_seed(const json_t *value, struct buffer *text, cloche_error *error)
{
        const json_t *line;
        size_t index;

        if (json_is_object(value)) {
                TRY(json_write(value, JSON_INDENT(2), text, error));
                buffer_format(text, "\n");
        } else if (json_is_string(value)) {
                buffer_format(text, "%s", json_string_value(value));
        } else if (!json_is_array(value)) {
                return fail(error, "expected a string, a list of lines or an object for each path");
        }
        json_array_foreach (value, index, line) {
                if (!json_is_string(line))
                        return fail(error, "expected each line as a string");
                buffer_format(text, "%s\n", json_string_value(line));
        }
        return buffer_check(text, error);
}

static int apply_seeds(struct assignment assignment, json_t *seeds, cloche_error *error)
{
        const char *path;
        json_t *value;

        json_object_foreach (seeds, path, value) {
                scoped_buffer struct buffer text = { 0 };

                if (strchr(path, '='))
                        return fail(error, "a seed's path cannot hold a =");
                TRY(write_seed(value, &text, error));
                assignment.value =
                        arena_format(&assignment.spec->values, "%s=%s", path, buffer_bytes(&text).data);
                TRY(setting_apply(&assignment, error));
        }
        return 0;
}

static int apply_flag(struct assignment assignment, const json_t *value, cloche_error *error)
{
        if (!json_is_boolean(value))
                return fail(error, "expected true or false");
        if (json_is_true(value))
                return setting_apply(&assignment, error);
        if (assignment.setting->apply != apply_tty)
                return 0;
        assignment.setting = setting_find(settings, bytes_of("no-tty"));
        return setting_apply(&assignment, error);
}

static int apply_value(struct assignment assignment, json_t *value, cloche_error *error)
{
        enum shape shape = assignment.setting->shape;
        json_t *item;
        size_t index;

        if (shape == SHAPE_NONE)
                return fail(error, "only the command line can give this");
        if (shape == SHAPE_FLAG)
                return apply_flag(assignment, value, error);
        if (shape == SHAPE_MAP && json_is_object(value))
                return (assignment.setting->apply == apply_seed ? apply_seeds : apply_map)(assignment, value,
                                                                                           error);
        if (shape == SHAPE_MAP && !json_is_array(value))
                return fail(error, "expected an object of names and values");
        if (!json_is_array(value) || (shape != SHAPE_LIST && shape != SHAPE_MAP))
                return apply_scalar(assignment, value, error);
        json_array_foreach (value, index, item)
                TRY(apply_scalar(assignment, item, error));
        return 0;
}

static int apply_version(struct assignment assignment, json_t *value, cloche_error *error)
{
        (void)assignment;
        return json_number_value(value) == 1
                       ? 0
                       : fail(error, "expected the number 1, the only version that this Cloche reads");
}

/* A key such as "$schema" is for editors or readers, and sets nothing. */
static int apply_remark(struct assignment assignment, json_t *value, cloche_error *error)
{
        (void)assignment;
        return json_is_string(value) ? 0 : fail(error, "expected a string");
}

static int apply_program(struct assignment assignment, json_t *value, cloche_error *error)
{
        cloche_spec *spec = assignment.spec;
        const char *program = json_string_value(value);

        if (!program || !*program)
                return fail(error, "expected a program's name or path as a string");
        spec->program_folder = arena_string(&spec->values, assignment.folder);
        if (strchr(program, '/'))
                return assignment_path(&assignment, program, &spec->program, error);
        spec->program = arena_string(&spec->values, program);
        return 0;
}

static int apply_arguments(struct assignment assignment, json_t *value, cloche_error *error)
{
        cloche_spec *spec = assignment.spec;
        json_t *item;
        size_t index;

        if (!json_is_array(value))
                return fail(error, "expected a list of strings");
        json_array_foreach (value, index, item) {
                if (!json_is_string(item))
                        return fail(error, "expected a list of strings");
                list_add(&spec->values, &spec->arguments,
                         arena_string(&spec->values, json_string_value(item)));
        }
        return 0;
}

static int apply_exec(struct assignment assignment, json_t *pair, cloche_error *error)
{
        const char *key;
        json_t *value;

        if (!json_is_object(pair))
                return fail(error, "expected an object with wrapper and killer, or {}");
        assignment.setting = setting_find(settings, bytes_of("no-exec"));
        TRY(setting_apply(&assignment, error));
        json_object_foreach (pair, key, value) {
                if (!same(key, "wrapper") && !same(key, "killer"))
                        return fail(error, "unknown key \"%s\"; expected wrapper or killer", key);
                assignment.setting =
                        setting_find(settings, bytes_of(*key == 'w' ? "exec-wrapper" : "exec-killer"));
                if (!json_is_null(value))
                        TRY(apply_scalar(assignment, value, error));
        }
        return 0;
}

/* The keys that are no options. */
static const struct {
        const char *key;
        int (*apply)(struct assignment assignment, json_t *value, cloche_error *error);
} own_keys[] = {
        { "$schema", apply_remark },  { "description", apply_remark }, { "version", apply_version },
        { "program", apply_program }, { "args", apply_arguments },     { "exec", apply_exec },
};

static const struct setting *find_setting(const char *key)
{
        char option[32];

        if (strchr(key, '-') || strlen(key) >= sizeof option)
                return NULL;
        stpcpy(option, same(key, "relays") ? "relay" : key);
        for (char *at = option; (at = strchr(at, '_'));)
                *at = '-';
        return setting_find(settings, bytes_of(option));
}

static int apply_key(struct assignment assignment, const char *key, json_t *value, cloche_error *error)
{
        int (*apply)(struct assignment, json_t *, cloche_error *) = NULL;
        struct setting own_names[COUNT(own_keys) + 1] = { 0 };

        if ((assignment.setting = find_setting(key)))
                apply = apply_value;
        for (size_t i = 0; i < COUNT(own_keys); i++) {
                own_names[i].name = own_keys[i].key;
                if (same(key, own_keys[i].key))
                        apply = own_keys[i].apply;
        }
        if (!apply)
                return setting_unknown(bytes_of(key), "key",
                                       (const struct setting *[]){ settings, own_names, NULL }, error);
        return apply(assignment, value, error) < 0 ? fail_within(error, "%s", key) : 0;
}

static int apply_keys(struct assignment assignment, json_t *launch, cloche_error *error)
{
        cloche_spec *spec = assignment.spec;
        json_t *presets = json_object_get(launch, "preset"), *value;
        const char *key;

        /* Presets come first, so that the file's own values win. */
        if (presets)
                TRY(apply_key(assignment, "preset", presets, error));
        /* Arguments that were meant for one program are not passed to the one that replaces it. */
        if (spec->program && json_object_get(launch, "program"))
                spec->arguments.count = 0;
        spec_begin_layer(spec);
        json_object_foreach (launch, key, value)
                if (!same(key, "preset"))
                        TRY(apply_key(assignment, key, value, error));
        spec_begin_layer(spec);
        return 0;
}

int spec_apply_json(cloche_spec *spec, json_t *launch, const char *folder, cloche_error *error)
{
        if (!json_is_object(launch))
                return fail(error, "a launch is a JSON object");
        if (apply_keys((struct assignment){ .spec = spec, .folder = folder }, launch, error) < 0) {
                spec->damaged = true;
                return -1;
        }
        return arena_check(&spec->values, 0, error);
}

static int apply_file(cloche_spec *spec, struct bytes text, const char *name, const char *folder,
                      cloche_error *error)
{
        scoped_json json_t *launch = NULL;

        if (text.size > SPEC_SIZE_LIMIT)
                return fail(error, "%s is above the limit of 16 MiB", name);
        TRY(json_parse(text, name, JSON_DECODE_ANY, &launch, error));
        TRY(path_absolute(&spec->values, NULL, folder ? folder : ".", &folder, error));
        return spec_apply_json(spec, launch, folder, error) < 0 ? fail_within(error, "%s", name) : 0;
}

int cloche_spec_parse(cloche_spec *spec, const char *json, size_t size, const char *folder,
                      cloche_error *error)
{
        return spec_finish_change(
                spec, apply_file(spec, (struct bytes){ json, size }, "launch", folder, error), error);
}

const char *launch_file_folder(struct arena *arena, const char *path)
{
        struct stat status;
        bool has_folder = strchr(path, '/') && !after(path, "/dev/stdin") && !after(path, "/dev/fd/") &&
                          stat(path, &status) == 0 && S_ISREG(status.st_mode);

        return has_folder ? path_parent(arena, path) : NULL;
}

int launch_file_apply(cloche_spec *spec, const char *path, cloche_error *error)
{
        scoped_buffer struct buffer text = { 0 };
        const char *folder = launch_file_folder(&spec->values, path);
        const bool is_piped = same(path, "-");
        struct source source;

        if (is_piped) {
                path = "standard input";
                TRY(source_note(&spec->values, "/dev/stdin", STDIN_FILENO, &source, error));
                TRY(read_stream(STDIN_FILENO, path, SPEC_SIZE_LIMIT, &text, error));
        } else {
                TRY(source_read(&spec->values, path, SPEC_SIZE_LIMIT, &text, &source, error));
        }
        list_add(&spec->values, &spec->sources, source);
        list_add(&spec->values, &spec->launch_files, source.spelled);
        return apply_file(spec, buffer_bytes(&text), path, folder, error);
}

int cloche_spec_load(cloche_spec *spec, const char *path, cloche_error *error)
{
        return spec_finish_change(spec, launch_file_apply(spec, path, error), error);
}
