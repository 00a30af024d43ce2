/* Named sandboxes, through cloche.h. A thread of the test is the keeper. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#include "fixture.h"

#define named_test(test) cmocka_unit_test_setup_teardown(test, start_keeper, stop_keeper)
#define VALUE "a-value-to-hide-4711"

static pthread_t thread;

static void *serve(void *keeper)
{
        int state = cloche_keeper_poll(keeper, -1, NULL);

        cloche_keeper_free(keeper);
        return state == 1 ? &thread : NULL;
}

/* Leaves the fixture's spec empty, for a command. */
static int start_keeper(void **state)
{
        cloche_keeper *keeper;

        create_fixture(state);

        struct fixture *fixture = *state;
        give_secret(fixture, "TOKEN", VALUE);
        assert_succeeds(fixture, cloche_keeper_start("dev", fixture->spec, fixture->secrets, 0, &keeper,
                                                     &fixture->error));
        cloche_spec_free(fixture->spec);
        fixture->spec = cloche_spec_new();
        return pthread_create(&thread, NULL, serve, keeper);
}

static int stop_keeper(void **state)
{
        struct fixture *fixture = *state;
        void *has_ended_well;

        assert_succeeds(fixture, cloche_named_stop("dev", &fixture->error));
        pthread_join(thread, &has_ended_well);
        assert_non_null(has_ended_well);
        assert_int_equal(cloche_named_stop("dev", &fixture->error), -1);
        assert_int_equal(fixture->error.number, ENOENT);
        return free_fixture(state);
}

static void execute(struct fixture *fixture, const char *script)
{
        set_script(fixture, script);
        cloche_worker_free(fixture->worker);
        fixture->worker = NULL;
        assert_succeeds(fixture, cloche_named_exec("dev", fixture->spec, &fixture->worker, &fixture->error));
}

static void test_input_from_memory_and_captured_output(void **state)
{
        struct fixture *fixture = *state;

        assert_succeeds(fixture, cloche_spec_feed(fixture->spec, "in ", 3, &fixture->error));
        cloche_spec_keep_record(fixture->spec);
        execute(fixture, "cat; echo $TOKEN; head -c 1000000 /dev/zero >&2; exit 3");

        const cloche_result *result = finish(fixture);
        assert_int_equal(result->exit_code, 3);
        assert_string_equal(result->out.text, "in [REDACTED]\n");
        assert_int_equal(result->out.counts.redactions, 1);
        assert_int_equal(result->err.counts.total_bytes, 1000000);
        assert_int_equal(result->err.counts.retained_bytes, result->err.size);
        assert_true(result->err.counts.truncated);
        assert_non_null(strstr(result->record, "\"exit_code\":3"));
}

static int leave_at_first_output(void *seen, const void *data, size_t size)
{
        snprintf(seen, 64, "%.*s", (int)size, (const char *)data);
        errno = EPIPE;
        return -1;
}

static void test_a_sink_that_leaves_ends_the_writer(void **state)
{
        struct fixture *fixture = *state;
        char seen[64] = "";

        assert_succeeds(fixture, cloche_spec_on_output(fixture->spec, CLOCHE_STDOUT, leave_at_first_output,
                                                       seen, &fixture->error));
        execute(fixture, "exec yes");
        assert_int_equal(finish(fixture)->status, 141);
        assert_int_equal(seen[0], 'y');
}

static void test_freeing_a_worker_ends_its_tree(void **state)
{
        struct fixture *fixture = *state;
        char seen[64];

        assert_succeeds(fixture, cloche_spec_on_output(fixture->spec, CLOCHE_STDOUT, leave_at_first_output,
                                                       seen, &fixture->error));
        /* A large tree takes long enough to end for the next command to see it. */
        for (int round = 0; round < 10; round++) {
                *seen = '\0';
                execute(fixture,
                        "for i in $(seq 50); do sleep 300 & echo $!; done > /tmp/pids; echo ready; wait");
                while (!*seen)
                        assert_int_equal(cloche_poll(fixture->worker, 10, NULL), 0);
                execute(fixture, "while read pid; do ! kill -0 $pid || exit 1; done < /tmp/pids");
                assert_int_equal(finish(fixture)->status, 0);
        }
}

static void test_a_detached_command_writes_to_the_log(void **state)
{
        struct fixture *fixture = *state;
        char seen[64] = "", *list;

        set_script(fixture, "echo $TOKEN; exec sleep 300");
        assert_succeeds(fixture, cloche_named_detach("dev", fixture->spec, &fixture->error));
        assert_int_equal(cloche_named_logs("dev", true, leave_at_first_output, seen, NULL), -1);
        assert_memory_equal(seen, "[REDACTED]", strlen("[REDACTED]"));
        assert_succeeds(fixture, cloche_named_list(&list, &fixture->error));
        assert_non_null(strstr(list, "\"running\": 1"));
        free(list);
}

static void test_a_command_takes_no_grant(void **state)
{
        struct fixture *fixture = *state;

        set_script(fixture, "true");
        set(fixture, "read", "/etc");
        assert_int_equal(cloche_named_exec("dev", fixture->spec, &fixture->worker, &fixture->error), -1);
        assert_non_null(strstr(fixture->error.message, "does not take --read"));
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                named_test(test_input_from_memory_and_captured_output),
                named_test(test_a_sink_that_leaves_ends_the_writer),
                named_test(test_freeing_a_worker_ends_its_tree),
                named_test(test_a_detached_command_writes_to_the_log),
                named_test(test_a_command_takes_no_grant),
        };
        char runtime[] = "/tmp/test-XXXXXX";

        if (!mkdtemp(runtime) || setenv("XDG_RUNTIME_DIR", runtime, true) < 0 || chdir(runtime) < 0)
                return 1;

        int failures = cmocka_run_group_tests(tests, NULL, NULL);
        return failures + (rmdir("cloche/sandboxes") < 0 || rmdir("cloche") < 0 || rmdir(runtime) < 0);
}
