#include "batch/suite/file.h"

#include "base/path.h"
#include "base/suggest.h"

enum {
        LONGEST_NAME = 200,
};

struct reader {
        struct arena *arena;
        struct common *common;
};

void suite_release(struct suite *suite)
{
        json_decref(take(suite->document));
        json_decref(take(suite->combinations));
}

/* `known` ends with NULL. */
static int check_keys(json_t *object, const char *const *known, cloche_error *error)
{
        const char *key;
        json_t *value;

        json_object_foreach (object, key, value) {
                struct suggestion best = { .typed = bytes_of(key) };
                const char *const *name = known;

                for (; *name && !same(*name, key); name++)
                        suggestion_consider(&best, *name);
                if (*name)
                        continue;
                return best.name ? fail(error, "unknown key \"%s\"; did you mean \"%s\"?", key, best.name)
                                 : fail(error, "unknown key \"%s\"", key);
        }
        return 0;
}

/* Reads it once now, so that a mistake shows, and its secrets are hidden, before any dataset is made. */
static int check_launch(struct reader *reader, json_t *launch, cloche_error *error)
{
        scoped(cloche_spec_free_pointer) cloche_spec *spec = cloche_spec_new();
        const char *path = json_string_value(launch);

        if (!spec)
                return fail_memory(error);
        spec->is_role = true;
        if (json_is_object(launch)) {
                TRY(spec_apply_json(spec, launch, reader->common->folder, error));
        } else if (path && *path) {
                TRY(path_absolute(reader->arena, reader->common->folder, path, &path, error));
                TRY(cloche_spec_load(spec, path, error));
                list_add(reader->arena, &reader->common->launch_files, path);
        } else {
                return fail(error, "expected a launch, or the path of a launch file");
        }
        if (!spec->program)
                return fail(error, "it names no program");
        return common_note_env_files(reader->common, reader->arena, spec, error);
}

static int check_member(struct reader *reader, json_t *object, const char *key, cloche_error *error)
{
        return check_launch(reader, json_object_get(object, key), error) < 0 ? fail_within(error, "%s", key)
                                                                             : 0;
}

static int check_dataset(struct reader *reader, json_t *dataset, cloche_error *error)
{
        const json_t *parameters = json_object_get(dataset, "parameters");

        if (json_string_length(dataset))
                return 0;
        if (!json_is_object(dataset))
                return fail(
                        error,
                        "expected an object with a materializer, or a folder that `cloche dataset` wrote");
        TRY(check_keys(dataset, (const char *[]){ "materializer", "checker", "parameters", NULL }, error));
        if (parameters && !json_is_object(parameters))
                return fail(error, "parameters: expected an object");
        TRY(check_member(reader, dataset, "materializer", error));
        return json_object_get(dataset, "checker") ? check_member(reader, dataset, "checker", error) : 0;
}

static int check_named(struct reader *reader, json_t *document, const char *key,
                       int (*check)(struct reader *, json_t *, cloche_error *), cloche_error *error)
{
        json_t *object = json_object_get(document, key), *value;
        const char *name;

        if (!json_object_size(object))
                return fail(error, "%s: expected an object with a name for each", key);
        json_object_foreach (object, name, value) {
                if (!*name || strlen(name) > LONGEST_NAME)
                        return fail(error, "%s: a name has 1 to %d bytes", key, LONGEST_NAME);
                if (check(reader, value, error) < 0)
                        return fail_within(error, "%s: %s", key, name);
        }
        return 0;
}

/* Replaces each combination with one for each of the values. */
static int combine(struct suite *suite, const char *name, json_t *values, cloche_error *error)
{
        scoped_json json_t *wider = json_array();
        json_t *combination, *value;
        size_t i, k;

        if (!json_array_size(values))
                return fail(error, "parameters: %s: expected a list of the values to try", name);
        if (json_array_size(suite->combinations) * json_array_size(values) > MOST_ATTEMPTS)
                return fail(error, "parameters: a suite is limited to 100,000 attempts");
        json_array_foreach (suite->combinations, i, combination)
                json_array_foreach (values, k, value) {
                        json_t *copy = json_copy(combination);

                        if (json_array_append_new(wider, copy) < 0 || json_object_set(copy, name, value) < 0)
                                return fail_memory(error);
                }
        json_decref(suite->combinations);
        suite->combinations = take(wider);
        return 0;
}

static int combine_parameters(struct suite *suite, json_t *parameters, cloche_error *error)
{
        const char *name;
        json_t *values;

        if (parameters && !json_is_object(parameters))
                return fail(error, "parameters: expected an object with a list of values for each name");
        if (!(suite->combinations = json_pack("[{}]")))
                return fail_memory(error);
        json_object_foreach (parameters, name, values)
                TRY(combine(suite, name, values, error));
        return 0;
}

static int check_suite(struct suite *suite, struct reader *reader, cloche_error *error)
{
        static const char *const keys[] = { "$schema",    "version",   "datasets", "implementations",
                                            "parameters", "evaluator", NULL };
        json_t *document = suite->document, *version = json_object_get(document, "version");

        if (!json_is_object(document))
                return fail(error, "a suite is a JSON object");
        if (version && json_number_value(version) != 1)
                return fail(error, "version: expected the number 1, the only version that this Cloche reads");
        TRY(check_keys(document, keys, error));
        TRY(check_named(reader, document, "datasets", check_dataset, error));
        TRY(check_named(reader, document, "implementations", check_launch, error));
        TRY(check_member(reader, document, "evaluator", error));
        suite->datasets = json_object_get(document, "datasets");
        suite->implementations = json_object_get(document, "implementations");
        suite->evaluator = json_object_get(document, "evaluator");
        return combine_parameters(suite, json_object_get(document, "parameters"), error);
}

int suite_parse(struct suite *suite, struct bytes text, const char *name, struct arena *arena,
                struct common *common, cloche_error *error)
{
        TRY(json_parse(text, name, 0, &suite->document, error));
        if (check_suite(suite, &(struct reader){ arena, common }, error) == 0)
                return arena_check(arena, 0, error);
        suite_release(suite);
        return fail_within(error, "%s", name);
}
