/* The documented vectors, cut into writes of every size. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/param.h>

#include <cmocka.h>
#undef fail

#include "base/json.h"
#include "redact/redact.h"

static void check_vector(json_t *vector, size_t step)
{
        scoped(matcher_free_pointer) struct matcher *matcher = NULL;
        scoped(cloche_redactor_free_pointer) cloche_redactor *redactor = NULL;
        scoped_buffer struct buffer output = { 0 };
        struct bytes values[8];
        cloche_error error;
        json_t *secret, *limit = json_object_get(vector, "limit");
        size_t count;

        json_array_foreach (json_object_get(vector, "secrets"), count, secret)
                values[count] = bytes_of(json_string_value(secret));
        assert_int_equal(matcher_create(values, count, &matcher, &error), 0);
        assert_int_equal(
                redactor_create(matcher,
                                json_is_null(limit) ? CLOCHE_NO_LIMIT : (uint64_t)json_integer_value(limit),
                                buffer_sink, &output, &redactor, &error),
                0);

        struct bytes input = bytes_of(json_string_value(json_object_get(vector, "input")));
        for (size_t at = 0; at < input.size; at += step)
                assert_int_equal(
                        cloche_redactor_write(redactor, input.data + at, MIN(step, input.size - at), &error),
                        0);
        assert_int_equal(cloche_redactor_finish(redactor, &error), 0);

        cloche_counts counts = cloche_redactor_counts(redactor);
        assert_string_equal(buffer_bytes(&output).data, json_string_value(json_object_get(vector, "output")));
        assert_int_equal(counts.retained_bytes, output.size);
        assert_int_equal(counts.total_bytes, json_integer_value(json_object_get(vector, "total_bytes")));
        assert_int_equal(counts.truncated, json_is_true(json_object_get(vector, "truncated")));
}

static void vectors_hold_however_they_are_cut(void **path)
{
        scoped_json json_t *vectors = json_load_file(*path, 0, NULL);
        json_t *vector;
        size_t index;

        assert_true(json_array_size(vectors) > 0);
        json_array_foreach (vectors, index, vector)
                for (size_t step = 1; step <= json_string_length(json_object_get(vector, "input")); step++)
                        check_vector(vector, step);
}

int main(int count, char **arguments)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test_prestate(vectors_hold_however_they_are_cut, arguments[count - 1]),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
