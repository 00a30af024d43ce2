/* Each allocation fails in turn: the redactor reports it, stays closed, and has shown nothing of a secret. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#undef fail

#include "../shortage.h"
#include "redact/redact.h"

#define TEN "Zq8<Lw3>Vn"
#define LONG TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN "!"
#define TEXT "a " LONG " b p@ss-Zq8 c pin d 70407373\n2d5a7138 e Zq8"
#define EXPECTED "a " REDACTED " b " REDACTED " c " REDACTED " d " REDACTED " e Zq8"

static int filter(struct buffer *output, size_t write_size, cloche_error *error)
{
        const struct bytes values[] = { bytes_of(LONG), bytes_of("pin"),
                                        bytes_of("{\"url\": \"amqp:\\/\\/app:p%40ss-Zq8@db\"}") };
        scoped(matcher_free_pointer) struct matcher *matcher = NULL;
        scoped(cloche_redactor_free_pointer) cloche_redactor *redactor = NULL;
        bool found;

        TRY(matcher_create(values, COUNT(values), &matcher, error));
        TRY(matcher_finds(matcher, bytes_of(LONG), &found, error));
        assert_true(found);
        TRY(redactor_create(matcher, CLOCHE_NO_LIMIT, buffer_sink, output, &redactor, error));
        for (const char *at = TEXT; *at; at += strnlen(at, write_size))
                if (cloche_redactor_write(redactor, at, strnlen(at, write_size), error) < 0) {
                        assert_int_not_equal(cloche_redactor_finish(redactor, &(cloche_error){ 0 }), 0);
                        return -1;
                }
        return cloche_redactor_finish(redactor, error);
}

static void fail_each_allocation(size_t write_size)
{
        for (long allowed = 0;; allowed++) {
                scoped_buffer struct buffer output = { 0 };
                cloche_error error;

                allocations_left = allowed;
                int result = filter(&output, write_size, &error);
                if (atomic_exchange(&allocations_left, -1) >= 0) {
                        assert_int_equal(result, 0);
                        assert_string_equal(output.data, EXPECTED);
                        assert_true(allowed > 10);
                        return;
                }
                assert_int_not_equal(result, 0);
                assert_non_null(strstr(error.message, "memory"));
                assert_int_equal(strncmp(buffer_bytes(&output).data, EXPECTED, output.size), 0);
        }
}

static void a_failed_allocation_shows_nothing(void **state)
{
        (void)state;
        fail_each_allocation(1);
        fail_each_allocation(100);
        fail_each_allocation(sizeof TEXT);
}

int main(void)
{
        const struct CMUnitTest tests[] = { cmocka_unit_test(a_failed_allocation_shows_nothing) };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
