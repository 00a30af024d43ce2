/* Sessions and tasks through the public calls, and the filter without memory. */
#include "../scratch.h"

#include <pthread.h>

#include "session/framing.h"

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
        assert_done(filter_start(&filter, NULL,
                                 &(guess_list){ &(struct secret){ "TOKEN", bytes_of(SECRET), NULL }, 1, 1 },
                                 NULL, &error));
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
                scratch_test(tasks_need_no_launch_files),
                scratch_test(cancelling_beats_a_worker_that_exits_with_success),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
