/* One worker at a time, through cloche.h. */
#include <fcntl.h>
#include <jansson.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "fixture.h"

static void captures_both_streams_redacted(void **state)
{
        give_secret(*state, "TOKEN", "open-sesame-42");
        const cloche_result *result = run(*state, "echo \"out $TOKEN\"; echo \"err $TOKEN\" >&2; exit 7");

        assert_int_equal(result->reason, CLOCHE_EXITED);
        assert_int_equal(result->status, 7);
        assert_int_equal(result->exit_code, 7);
        assert_string_equal(result->out.text, "out [REDACTED]\n");
        assert_string_equal(result->err.text, "err [REDACTED]\n");
        assert_int_equal(result->out.counts.total_bytes, 19);
        assert_int_equal(result->out.counts.redactions, 1);
        assert_null(result->record);
}

static void bounds_the_capture_and_drains_the_rest(void **state)
{
        const cloche_result *result = run(*state, "head -c 3000000 /dev/zero");

        assert_int_equal(result->out.size, 64 * 1024);
        assert_int_equal(result->out.counts.total_bytes, 3000000);
        assert_true(result->out.counts.truncated);

        set(*state, "log-limit", "4M");
        assert_int_equal(run(*state, "head -c 3000000 /dev/zero")->out.size, 3000000);
}

static void refuses_a_channel_without_secrets(void **state)
{
        struct fixture *fixture = *state;

        set(fixture, "env", "TOKEN={secret}");
        set_script(fixture, "true");
        assert_int_equal(cloche_spawn(fixture->spec, NULL, &fixture->worker, &fixture->error), -1);
        assert_null(fixture->worker);
        assert_int_equal(fixture->error.status, CLOCHE_STATUS_FAILED);
        assert_non_null(strstr(fixture->error.message, "TOKEN is declared but not bound"));
}

static void refuses_a_spec_that_a_bad_file_left_half_set(void **state)
{
        struct fixture *fixture = *state;
        const char *file = "{\"program\": \"true\", \"timeout\": \"soon\", \"profile\": \"restricted\"}";

        assert_int_equal(cloche_spec_parse(fixture->spec, file, strlen(file), NULL, NULL), -1);
        assert_int_equal(cloche_spawn(fixture->spec, NULL, &fixture->worker, NULL), -1);
}

static void gives_a_failed_start_a_result_and_a_record(void **state)
{
        struct fixture *fixture = *state;

        cloche_spec_keep_record(fixture->spec);
        cloche_spec_command(fixture->spec, (const char *[]){ "no-such-program", NULL }, NULL);
        assert_succeeds(fixture, cloche_spawn(fixture->spec, NULL, &fixture->worker, &fixture->error));
        assert_int_equal(poll(&(struct pollfd){ cloche_worker_fd(fixture->worker), POLLIN, 0 }, 1, 0), 1);
        assert_int_equal(cloche_poll(fixture->worker, 0, &fixture->error), -1);
        assert_int_equal(fixture->error.status, CLOCHE_STATUS_NOT_FOUND);

        const cloche_result *result = cloche_worker_result(fixture->worker);
        assert_int_equal(result->reason, CLOCHE_LAUNCH_FAILED);
        assert_non_null(strstr(result->record, "\"launch_failed\""));
}

/* Starts a script that first prints one byte, and returns when that has arrived. */
static void start_and_await_output(struct fixture *fixture, const char *script)
{
        int *ends = fixture->pipe;
        char byte;

        if (!ends[0])
                assert_return_code(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
        cloche_spec_connect(fixture->spec, CLOCHE_STDOUT, ends[1], NULL);
        start(fixture, script);
        while (read(ends[0], &byte, 1) != 1) {
                poll(&(struct pollfd){ cloche_worker_fd(fixture->worker), POLLIN, 0 }, 1, -1);
                assert_int_equal(cloche_poll(fixture->worker, 0, NULL), 0);
        }
        assert_null(cloche_worker_result(fixture->worker));
}

static void cancels_with_term_and_then_kill(void **state)
{
        struct fixture *fixture = *state;

        start_and_await_output(fixture, "printf x; exec sleep 300");
        cloche_cancel(fixture->worker);
        assert_int_equal(finish(fixture)->reason, CLOCHE_CANCELLED);
        assert_int_equal(finish(fixture)->signal, SIGTERM);
        assert_false(cloche_signal(fixture->worker, SIGTERM));

        set(fixture, "grace", "10ms");
        start_and_await_output(fixture, "trap '' TERM; printf x; exec sleep 300");
        cloche_cancel(fixture->worker);
        assert_int_equal(finish(fixture)->status, 128 + SIGKILL);
}

static void cancels_behind_a_flood_of_signals(void **state)
{
        struct fixture *fixture = *state;

        start(fixture, "exec sleep 300");
        for (int i = 0; i < 5000; i++)
                assert_true(cloche_signal(fixture->worker, SIGWINCH));
        cloche_cancel(fixture->worker);
        assert_int_equal(finish(fixture)->reason, CLOCHE_CANCELLED);
}

static void removes_the_realized_directory_when_freed(void **state)
{
        struct fixture *fixture = *state;
        char *text = NULL;
        const char *directory, *token;

        set(fixture, "profile", "trusted");
        give_secret(fixture, "TOKEN", "open-sesame-42");
        start_and_await_output(fixture, "printf x; exec sleep 300");
        assert_succeeds(fixture, cloche_worker_environment(fixture->worker, &text, &fixture->error));
        json_t *environment = json_loads(text, 0, NULL);
        assert_return_code(json_unpack(environment, "{sss{ss}}", "working_directory", &directory,
                                       "environment_variables", "TOKEN", &token),
                           0);
        assert_string_equal(token, "{secret}");
        assert_int_equal(access(directory, F_OK), 0);

        cloche_worker_free(fixture->worker);
        fixture->worker = NULL;
        assert_int_equal(access(directory, F_OK), -1);
        json_decref(environment);
        free(text);
}

static void needs_neither_spec_nor_secrets_once_started(void **state)
{
        struct fixture *fixture = *state;

        give_secret(fixture, "TOKEN", "open-sesame-42");
        set(fixture, "env", "PLAIN=visible");
        cloche_spec_keep_record(fixture->spec);
        start(fixture, "echo $TOKEN $PLAIN");
        cloche_spec_free(fixture->spec);
        cloche_secrets_free(fixture->secrets);
        *fixture = (struct fixture){ .worker = fixture->worker };

        assert_string_equal(finish(fixture)->out.text, "[REDACTED] visible\n");
        assert_non_null(strstr(finish(fixture)->record, "\"PLAIN\":\"visible\""));
}

static void plans_the_identity_that_the_record_has(void **state)
{
        struct fixture *fixture = *state;
        char *text = NULL;

        give_secret(fixture, "TOKEN", "open-sesame-42");
        cloche_spec_keep_record(fixture->spec);
        const char *record = run(fixture, "true")->record;
        assert_succeeds(fixture, cloche_plan(fixture->spec, &text, &fixture->error));

        json_t *plan = json_loads(text, 0, NULL);
        assert_non_null(strstr(record, json_string_value(json_object_get(plan, "identity"))));
        json_decref(plan);
        free(text);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                launch_test(captures_both_streams_redacted),
                launch_test(bounds_the_capture_and_drains_the_rest),
                launch_test(refuses_a_channel_without_secrets),
                launch_test(refuses_a_spec_that_a_bad_file_left_half_set),
                launch_test(gives_a_failed_start_a_result_and_a_record),
                launch_test(cancels_with_term_and_then_kill),
                launch_test(cancels_behind_a_flood_of_signals),
                launch_test(removes_the_realized_directory_when_freed),
                launch_test(needs_neither_spec_nor_secrets_once_started),
                launch_test(plans_the_identity_that_the_record_has),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
