/* Sessions and tasks through the public calls, and the filter without memory. */
#include "../scratch.h"

#include <poll.h>
#include <pthread.h>

#include "session/framing.h"
#include "spec/spec.h"

#define SECRET "open-sesame"
#define HELLO "read line <&3; echo '{\"id\":\"0\",\"ok\":true,\"protocol\":1}' >&4; "
#define ANSWER_ALL                                                     \
        "n=0; while read line <&3; do n=$((n + 1)); echo \"$TOKEN\"; " \
        "printf '{\"id\":\"%s\",\"ok\":true,\"a\":\"%s\"}\\n' $n \"$TOKEN\" >&4; done"
#define ASK "{\"method\": \"ask\"}"

static cloche_error error;

#define assert_done(call) \
        if ((call) < 0)   \
        fail_msg("%s", error.message)

static void give_script(cloche_spec *spec, const char *script)
{
        assert_done(cloche_spec_command(
                spec, (const char *[]){ "/bin/sh", "-c", script, "sh", "{dataset}", NULL }, &error));
}

static cloche_session *open_session(const char *script)
{
        cloche_secrets *secrets = cloche_secrets_new();
        cloche_spec *spec = cloche_spec_new();
        cloche_session *session = NULL;

        give_script(spec, script);
        assert_done(cloche_spec_set(spec, "secret", "TOKEN", &error));
        assert_done(cloche_secrets_bind(secrets, "TOKEN", SECRET, strlen(SECRET), &error));
        assert_done(cloche_session_open(spec, secrets, NULL, &session, &error));
        cloche_spec_free(spec);
        cloche_secrets_free(secrets);
        return session;
}

static void only_the_unredacted_call_shows_a_secret(void **state)
{
        cloche_session *session = open_session(HELLO ANSWER_ALL);
        cloche_worker *worker = cloche_session_worker(session);
        scoped_free char *environment = NULL;
        const cloche_answer *answer;

        (void)state;
        assert_done(cloche_worker_environment(worker, &environment, &error));
        assert_contains(environment, "\"TOKEN\": \"{secret}\"");
        assert_done(cloche_session_request(session, ASK, &answer, &error));
        assert_true(answer->ok);
        assert_string_equal(answer->json, "{\"id\":\"1\",\"ok\":true,\"a\":\"[REDACTED]\"}");
        assert_done(cloche_session_request_unredacted(session, ASK, &answer, &error));
        assert_string_equal(answer->json, "{\"id\":\"2\",\"ok\":true,\"a\":\"" SECRET "\"}");
        assert_done(cloche_session_close(session, &error));
        assert_string_equal(cloche_worker_result(worker)->out.text, "[REDACTED]\n[REDACTED]\n[REDACTED]\n");
        cloche_session_free(session);
}

static void a_malformed_request_costs_no_id(void **state)
{
        cloche_session *session = open_session(HELLO ANSWER_ALL);
        const cloche_answer *answer;

        (void)state;
        assert_int_equal(cloche_session_request(session, "{\"method\": ", &answer, &error), -1);
        assert_done(cloche_session_request(session, "{\n  \"method\": \"ask\"\n}\n", &answer, &error));
        assert_contains(answer->json, "\"id\":\"1\"");
        cloche_session_free(session);
}

static void a_dead_worker_raises_no_signal(void **state)
{
        cloche_session *session = open_session(HELLO "exit 9");
        const cloche_answer *answer;

        (void)state;
        assert_done(cloche_wait(cloche_session_worker(session), &error));
        assert_int_equal(cloche_session_request(session, ASK, &answer, &error), -1);
        assert_int_equal(error.status, 9);
        assert_int_equal(cloche_session_close(session, &error), -1);
        assert_contains(error.message, "has ended");
        cloche_session_free(session);
}

static void await_readable(int fd)
{
        assert_int_equal(poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 60 * 1000), 1);
}

/* As a host's event loop would. */
static int finish_turn(cloche_session *session, const cloche_answer **answer)
{
        int state;

        do
                await_readable(cloche_session_fd(session));
        while ((state = cloche_session_poll(session, 0, answer, &error)) == 0);
        return state;
}

static cloche_session *start_session(const char *script, const char *request_timeout)
{
        scoped(cloche_spec_free_pointer) cloche_spec *spec = cloche_spec_new();
        cloche_session *session = NULL;

        give_script(spec, script);
        assert_done(cloche_spec_set(spec, "request-timeout", request_timeout, &error));
        assert_done(cloche_session_start(spec, NULL, NULL, &session, &error));
        return session;
}

/* More than a pipe holds. */
static int send_large(cloche_session *session)
{
        scoped_buffer struct buffer request = { 0 };

        buffer_format(&request, "{\"method\": \"%0200000d\"}", 0);
        return cloche_session_send(session, request.data, request.size, &error);
}

static void one_loop_serves_a_session_beside_one_that_is_stuck(void **state)
{
        cloche_session *stuck = start_session(HELLO "sleep 300", "0"),
                       *lively = start_session(HELLO ANSWER_ALL, "0");
        const cloche_answer *answer;

        (void)state;
        assert_int_equal(cloche_session_send(stuck, ASK, strlen(ASK), &error), -1);
        assert_contains(error.message, "under way");
        assert_int_equal(finish_turn(stuck, &answer), 1);
        assert_null(answer);
        assert_done(send_large(stuck));
        assert_int_equal(cloche_session_poll(stuck, 0, &answer, &error), 0);

        assert_int_equal(finish_turn(lively, NULL), 1);
        assert_done(send_large(lively));
        assert_int_equal(finish_turn(lively, &answer), 1);
        assert_string_equal(answer->json, "{\"id\":\"1\",\"ok\":true,\"a\":\"\"}");
        assert_int_equal(cloche_session_poll(lively, -1, &answer, &error), 1);
        assert_null(answer);
        assert_done(cloche_session_shutdown(lively, &error));
        assert_int_equal(finish_turn(lively, &answer), 1);
        assert_int_equal(cloche_worker_result(cloche_session_worker(lively))->status, 0);
        cloche_session_free(lively);
        cloche_session_free(stuck);
}

static void each_failure_makes_the_descriptor_readable(void **state)
{
        static const struct {
                const char *script, *request_timeout;
                cloche_error_kind kind;
        } cases[] = {
                { "sleep 300", "20ms", CLOCHE_ERROR_TIMEOUT },
                { "exec 3<&- 4>&-; sleep 300", "0", CLOCHE_ERROR_PROTOCOL },
                { "echo nonsense >&4; sleep 300", "0", CLOCHE_ERROR_PROTOCOL },
                { "exit 3", "0", CLOCHE_ERROR_WORKER },
        };

        (void)state;
        for (size_t i = 0; i < COUNT(cases); i++) {
                cloche_session *session = start_session(cases[i].script, cases[i].request_timeout);

                assert_int_equal(finish_turn(session, NULL), -1);
                assert_int_equal(error.kind, cases[i].kind);
                assert_non_null(cloche_worker_result(cloche_session_worker(session)));
                cloche_session_free(session);
        }
}

static cloche_task *with_plain_role(cloche_task *task, const char *role, const char *script)
{
        cloche_spec *spec = cloche_task_spec(task, role);

        give_script(spec, script);
        assert_done(cloche_spec_set(spec, "protocol", "none", &error));
        return task;
}

static void tasks_need_no_launch_files(void **state)
{
        cloche_task *dataset =
                with_plain_role(cloche_dataset_new(), "materializer", "echo '{\"a\": 1}' >$1/in");
        cloche_task *attempt = with_plain_role(cloche_attempt_new(), "implementation", "true");

        (void)state;
        assert_null(cloche_task_spec(dataset, "evaluator"));
        assert_int_equal(cloche_task_set(dataset, "dataset", "set", &error), -1);
        assert_done(cloche_task_set(dataset, "out", "set", &error));
        assert_done(cloche_task_run(dataset, NULL, &error));
        assert_contains(cloche_task_document(dataset), "\"checker_environment\": null");
        assert_int_equal(cloche_task_run(dataset, NULL, &error), -1);

        with_plain_role(attempt, "evaluator", "cat $1/in");
        assert_done(cloche_task_set(attempt, "dataset", "set", &error));
        assert_done(cloche_task_set(attempt, "out", "out", &error));
        assert_done(cloche_task_run(attempt, NULL, &error));
        assert_contains(cloche_task_document(attempt), "\"a\": 1");
        cloche_task_free(attempt);
        cloche_task_free(dataset);
}

static cloche_task *start_gated_task(const char *out)
{
        cloche_task *task =
                with_plain_role(cloche_dataset_new(), "materializer",
                                "trap '' TERM; touch started; until [ -e gate ]; do sleep 0.01; done");

        assert_done(cloche_spec_set(cloche_task_spec(task, "materializer"), "workspace", ".", &error));
        assert_done(cloche_spec_set(cloche_task_spec(task, "materializer"), "grace", "1h", &error));
        assert_done(cloche_task_set(task, "out", out, &error));
        assert_int_equal(cloche_task_poll(task, 0, &error), -1);
        assert_done(cloche_task_start(task, NULL, &error));
        while (unlink("started") < 0)
                assert_int_equal(cloche_task_poll(task, 5, &error), 0);
        assert_null(cloche_task_document(task));
        return task;
}

static void a_task_can_be_polled_and_freed_while_it_runs(void **state)
{
        cloche_task *freed = start_gated_task("freed"), *task = start_gated_task("set");
        int ended;

        (void)state;
        cloche_task_free(freed);
        put_file("gate", "");
        do
                await_readable(cloche_task_fd(task));
        while ((ended = cloche_task_poll(task, 0, &error)) == 0);
        assert_int_equal(ended, 1);
        assert_contains(cloche_task_document(task), "data_sha256");
        assert_int_equal(access("freed", F_OK), -1);
        cloche_task_free(task);
}

static long allocations_left;

static void *scarce_malloc(size_t size)
{
        errno = allocations_left == 0 ? ENOMEM : errno;
        return allocations_left-- == 0 ? NULL : malloc(size);
}

static void an_answer_is_whole_or_refused_when_memory_runs_out(void **state)
{
        static const char line[] = "{\"id\":\"1\",\"ok\":true,\"" SECRET "\":[\"\\n" SECRET "\"]}";
        scoped(filter_release) struct filter filter = { 0 };
        bool ok;

        (void)state;
        assert_done(filter_start(
                &filter, NULL,
                &(guess_list){ &(struct secret){ .name = "TOKEN", .value = bytes_of(SECRET) }, 1, 1 }, NULL,
                &error));
        json_set_alloc_funcs(scarce_malloc, free);
        for (long allowed = 0; allocations_left <= 0; allowed++) {
                scoped_buffer struct buffer answer = { 0 };

                allocations_left = allowed;
                if (answer_accept(&filter, false, bytes_of(line), "1", &ok, &answer, &error) < 0)
                        assert_int_equal(error.number, ENOMEM);
                else
                        assert_string_equal(answer.data,
                                            "{\"id\":\"1\",\"ok\":true,\"[REDACTED]\":[\"\\n[REDACTED]\"]}");
        }
        json_set_alloc_funcs(malloc, free);
}

struct watch {
        cloche_task *task;
        int output[2];
};

static void *cancel_on_output(void *context)
{
        struct watch *watch = context;
        char byte;

        if (read(watch->output[0], &byte, 1) == 1)
                cloche_task_cancel(watch->task);
        return NULL;
}

static void cancelling_beats_a_worker_that_exits_with_success(void **scratch)
{
        struct watch watch = { .task = with_plain_role(
                                       cloche_dataset_new(), "materializer",
                                       "trap 'exit 0' TERM; echo >$1/half; echo; sleep 300 & wait") };
        pthread_t thread;

        assert_return_code(pipe2(watch.output, O_CLOEXEC), errno);
        assert_done(cloche_spec_connect(cloche_task_spec(watch.task, "materializer"), CLOCHE_STDOUT,
                                        watch.output[1], &error));
        assert_done(cloche_task_set(watch.task, "out", "set", &error));
        assert_int_equal(pthread_create(&thread, NULL, cancel_on_output, &watch), 0);
        assert_int_equal(cloche_task_run(watch.task, NULL, &error), -1);
        close(watch.output[1]);
        pthread_join(thread, NULL);
        assert_contains(error.message, "cancelled");
        assert_null(cloche_task_document(watch.task));
        /* Only an empty directory can go. */
        assert_return_code(rmdir(*scratch), errno);
        cloche_task_free(watch.task);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                scratch_test(only_the_unredacted_call_shows_a_secret),
                scratch_test(a_malformed_request_costs_no_id),
                scratch_test(a_dead_worker_raises_no_signal),
                cmocka_unit_test(an_answer_is_whole_or_refused_when_memory_runs_out),
                scratch_test(one_loop_serves_a_session_beside_one_that_is_stuck),
                scratch_test(each_failure_makes_the_descriptor_readable),
                scratch_test(a_task_can_be_polled_and_freed_while_it_runs),
                scratch_test(tasks_need_no_launch_files),
                scratch_test(cancelling_beats_a_worker_that_exits_with_success),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
