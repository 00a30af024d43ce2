/* cloche_explain, through cloche.h. */
#include <jansson.h>
#include <stdio.h>

#include "fixture.h"

/* And nothing else. */
static void assert_suggests_reading(struct fixture *fixture, const char *path)
{
        const char *suggested = NULL;
        char *text = NULL;

        assert_succeeds(fixture, cloche_explain(fixture->worker, fixture->spec, &text, &fixture->error));
        json_t *report = json_loads(text, 0, NULL);
        assert_int_equal(json_unpack(report, "{s:{s:[s!]!}}", "launch", "read", &suggested), 0);
        assert_string_equal(suggested, path);
        json_decref(report);
        free(text);
}

static void test_each_worker_of_a_pool_has_its_own_report(void **state)
{
        struct fixture *fixture = *state;
        cloche_pool *pool = cloche_pool_new();
        int copies = 0;

        cloche_spec_watch(fixture->spec);
        for (int round = 0; copies < 3; round++) {
                char path[] = "/tmp/test-explain-XXXXXX", script[128];

                assert_true(round < 1000);
                close(mkstemp(path));
                /* A copy of a template has its own /dev/shm on top of the template's. */
                snprintf(script, sizeof script,
                         "test -e %s; [ $(grep -c ' /dev/shm ' /proc/self/mountinfo) = 2 ]", path);
                set_script(fixture, script);
                cloche_worker_free(fixture->worker);
                assert_succeeds(fixture, cloche_pool_spawn(pool, fixture->spec, NULL, &fixture->worker,
                                                           &fixture->error));
                assert_succeeds(fixture, cloche_wait(fixture->worker, &fixture->error));
                copies += cloche_worker_result(fixture->worker)->status == 0;
                assert_suggests_reading(fixture, path);
                unlink(path);
        }
        cloche_pool_free(pool);
}

static void test_a_worker_must_be_watched(void **state)
{
        struct fixture *fixture = *state;
        char *text = NULL;

        run(fixture, "true");
        assert_int_equal(cloche_explain(fixture->worker, fixture->spec, &text, &fixture->error), -1);
        assert_non_null(strstr(fixture->error.message, "cloche_spec_watch"));
}

static void test_a_worker_must_have_ended(void **state)
{
        struct fixture *fixture = *state;
        char *text = NULL;

        cloche_spec_watch(fixture->spec);
        start(fixture, "sleep 60");
        assert_int_equal(cloche_explain(fixture->worker, fixture->spec, &text, &fixture->error), -1);
        assert_non_null(strstr(fixture->error.message, "not ended"));
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                launch_test(test_each_worker_of_a_pool_has_its_own_report),
                launch_test(test_a_worker_must_be_watched),
                launch_test(test_a_worker_must_have_ended),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
