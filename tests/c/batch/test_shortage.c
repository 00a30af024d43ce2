/* A batch in which each allocation fails in turn. */
#include "base/json.h"

#include "../scratch.h"
#include "../shortage.h"

DEFINE_SCOPED(cloche_batch *, cloche_batch_free)

static int run_batch(cloche_progress *progress, cloche_error *error)
{
        static const char lines[] =
                "{\"program\": \"/absent\", \"args\": [\"data\"], \"env_file\": \"data\"}\n"
                "{\"program\": \"/absent\"}\n"
                "{\"program\": \"/absent\"}\n";
        scoped(cloche_batch_free_pointer) cloche_batch *batch = cloche_batch_new();

        if (!batch)
                return fail_memory(error);
        TRY(cloche_batch_set(batch, "out", "deep/out", error));
        TRY(cloche_batch_set(batch, "resume", NULL, error));
        TRY(cloche_batch_set(batch, "timeout", "1h", error));
        TRY(cloche_batch_parse(batch, lines, strlen(lines), NULL, error));
        TRY(cloche_batch_start(batch, NULL, error));
        TRY(cloche_batch_poll(batch, -1, error));
        *progress = *cloche_batch_progress(batch);
        return 0;
}

static void it_fails_with_the_cause_or_finishes_whole(void **state)
{
        long allowed = 0;

        (void)state;
        put_file("data", "A=1");
        json_set_alloc_funcs(malloc, free);
        do {
                cloche_progress progress = { 0 };
                cloche_error error = { 0 };

                allocations_left = allowed++;
                if (run_batch(&progress, &error) < 0)
                        assert_string_equal(strstr(error.message, strerror(ENOMEM)) ?: error.message,
                                            strerror(ENOMEM));
                else
                        assert_int_equal(progress.failed, 3);
        } while (allocations_left < 0);
        allocations_left = -1;
        assert_true(allowed > 100);
}

int main(void)
{
        const struct CMUnitTest tests[] = { scratch_test(it_fails_with_the_cause_or_finishes_whole) };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
