/* Lasting sandboxes, through cloche.h. The arguments are options and their values, for every sandbox. */
#include <jansson.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include "fixture.h"

#define sandbox_test(test) cmocka_unit_test_setup_teardown(test, create_sandbox_fixture, free_sandbox_fixture)
#define NO_OPTIONS ((const char *[]){ NULL })

/* A process that has left its parent, its group and its session, and a test for whether it still runs. */
#define DAEMON(name)                                                                            \
        "(setsid sh -c 'echo $$ >$HOME/" name "; exec sleep 100' &); until test -s $HOME/" name \
        "; do sleep .01; done; "
#define RUNS(name) "kill -0 $(cat $HOME/" name ")"

static char **common_options;
static cloche_sandbox *sandbox;

static int create_sandbox_fixture(void **state)
{
        create_fixture(state);
        for (char **option = common_options; *option; option += 2)
                set(*state, option[0], option[1]);
        return 0;
}

static int free_sandbox_fixture(void **state)
{
        cloche_sandbox_free(sandbox);
        sandbox = NULL;
        return free_fixture(state);
}

static void start_sandbox(struct fixture *fixture)
{
        assert_succeeds(fixture,
                        cloche_sandbox_start(fixture->spec, fixture->secrets, &sandbox, &fixture->error));
}

/* `options` are pairs of name and value. */
static int try_command(const char *script, const char *const *options, cloche_worker **worker,
                       cloche_error *error)
{
        cloche_spec *command = cloche_spec_new();
        int result = cloche_spec_command(command, (const char *[]){ "sh", "-c", script, NULL }, error);

        for (; *options && result == 0; options += 2)
                if (strcmp(*options, "keep-record") == 0)
                        cloche_spec_keep_record(command);
                else
                        result = cloche_spec_set(command, options[0], options[1], error);
        if (result == 0)
                result = cloche_sandbox_exec(sandbox, command, worker, error);
        cloche_spec_free(command);
        return result;
}

static const cloche_result *execute_with(struct fixture *fixture, const char *script,
                                         const char *const *options)
{
        cloche_worker_free(fixture->worker);
        fixture->worker = NULL;
        assert_succeeds(fixture, try_command(script, options, &fixture->worker, &fixture->error));
        return finish(fixture);
}

static const cloche_result *execute(struct fixture *fixture, const char *script)
{
        return execute_with(fixture, script, NO_OPTIONS);
}

/* Starts a script that goes on once it has made $HOME/up, and waits for that. */
static cloche_worker *start_beside(struct fixture *fixture, const char *script)
{
        cloche_worker *worker = NULL;

        assert_succeeds(fixture, try_command(script, NO_OPTIONS, &worker, &fixture->error));
        assert_int_equal(execute(fixture, "until rm $HOME/up 2>/dev/null; do sleep .01; done")->status, 0);
        return worker;
}

static void files_and_processes_last_between_commands(void **state)
{
        start_sandbox(*state);
        assert_int_equal(execute(*state, "echo kept >$TMPDIR/note; " DAEMON("server") "exit 3")->status, 3);
        assert_string_equal(execute(*state, RUNS("server") " && cat $TMPDIR/note")->out.text, "kept\n");
}

static void a_background_process_can_go_on_writing(void **state)
{
        start_sandbox(*state);
        assert_string_equal(execute(*state,
                                    "mkfifo $HOME/go $HOME/done; echo first; "
                                    "(cat $HOME/go; head -c 1000000 /dev/zero; echo $? >$HOME/done) &")
                                    ->out.text,
                            "first\n");
        assert_string_equal(execute(*state, ": >$HOME/go; cat $HOME/done")->out.text, "0\n");
}

static void output_that_is_on_its_way_arrives(void **state)
{
        start_sandbox(*state);
        for (int i = 0; i < 10; i++)
                assert_string_equal(execute(*state, "bash -c 'exec > >(sort); echo b; echo a'")->out.text,
                                    "a\nb\n");
}

static void a_time_out_ends_its_own_tree_and_no_other(void **state)
{
        set(*state, "grace", "100ms");
        start_sandbox(*state);
        execute(*state, DAEMON("earlier"));
        cloche_worker *other = start_beside(*state, "mkfifo $HOME/go; : >$HOME/up; cat $HOME/go");
        const cloche_result *result = execute_with(*state, "trap '' TERM; " DAEMON("own") "sleep 100",
                                                   (const char *[]){ "timeout", "1s", NULL });

        assert_int_equal(result->reason, CLOCHE_TIMEOUT);
        assert_int_equal(result->status, 124);
        assert_int_equal(
                execute(*state, "test -s $HOME/own && ! " RUNS("own") " && " RUNS("earlier"))->status, 0);
        execute(*state, "echo alive >$HOME/go");
        assert_int_equal(cloche_wait(other, NULL), 0);
        assert_string_equal(cloche_worker_result(other)->out.text, "alive\n");
        cloche_worker_free(other);
}

static void an_interrupt_and_a_freed_worker_end_the_tree(void **state)
{
        start_sandbox(*state);
        execute(*state, DAEMON("earlier"));
        cloche_worker *interrupted = start_beside(*state, DAEMON("a") ": >$HOME/up; exec sleep 100");
        cloche_worker *freed = start_beside(*state, DAEMON("b") ": >$HOME/up; exec sleep 100");

        assert_true(cloche_signal(interrupted, SIGINT));
        assert_int_equal(cloche_wait(interrupted, NULL), 0);
        assert_int_equal(cloche_worker_result(interrupted)->status, 130);
        cloche_worker_free(interrupted);
        assert_int_equal(execute(*state, "! " RUNS("a") " && " RUNS("b"))->status, 0);
        cloche_worker_free(freed);
        assert_int_equal(execute(*state, "! " RUNS("b") " && " RUNS("earlier"))->status, 0);
}

static void a_command_has_the_secrets_and_its_own_variables(void **state)
{
        give_secret(*state, "TOKEN", "open-sesame-42");
        set(*state, "env", "A=of the sandbox");
        set(*state, "env", "B=of the sandbox");
        start_sandbox(*state);
        setenv("MY_PASSWORD", "imported-Value-77", 1);
        const char *options[] = { "env",          "B=own",   "env",  "MY_PASSWORD", "env",
                                  "C={worker}/c", "workdir", "/usr", NULL };

        assert_string_equal(
                execute_with(*state, "test -d $C && echo $A, $B, $TOKEN, $MY_PASSWORD, $PWD", options)
                        ->out.text,
                "of the sandbox, own, [REDACTED], [REDACTED], /usr\n");
        assert_string_equal(execute(*state, "echo $B$C$MY_PASSWORD")->out.text, "of the sandbox\n");
}

static void a_command_can_widen_nothing(void **state)
{
        static const char *const refused[][3] = {
                { "write", "/var" },          { "profile", "trusted" }, { "network", "host" },
                { "memory", "1T" },           { "env", "X={secret}" },  { "env", "TOKEN=other" },
                { "env", "HOME=/elsewhere" },
        };
        struct fixture *fixture = *state;

        give_secret(fixture, "TOKEN", "open-sesame-42");
        start_sandbox(fixture);
        for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
                assert_int_equal(try_command("true", refused[i], &fixture->worker, &fixture->error), -1);
                assert_int_equal(fixture->error.kind, CLOCHE_ERROR_REFUSED);
        }
        assert_int_equal(try_command("echo open-sesame-42", NO_OPTIONS, &fixture->worker, &fixture->error),
                         -1);
        assert_null(strstr(fixture->error.message, "open-sesame"));
}

static void a_missing_program_fails_only_its_command(void **state)
{
        struct fixture *fixture = *state;

        start_sandbox(fixture);
        cloche_spec *command = cloche_spec_new();
        assert_succeeds(fixture, cloche_spec_command(command, (const char *[]){ "no-such-program", NULL },
                                                     &fixture->error));
        assert_succeeds(fixture, cloche_sandbox_exec(sandbox, command, &fixture->worker, &fixture->error));
        cloche_spec_free(command);
        assert_int_equal(cloche_wait(fixture->worker, &fixture->error), -1);
        assert_int_equal(fixture->error.kind, CLOCHE_ERROR_NOT_FOUND);
        assert_int_equal(execute(fixture, "true")->status, 0);
}

static void each_command_can_have_a_terminal(void **state)
{
        const char *options[] = { "tty", NULL, NULL };
        cloche_worker *stopping = NULL;

        start_sandbox(*state);
        assert_int_equal(try_command("kill -TSTP 0; echo continued", options, &stopping, NULL), 0);
        assert_int_equal(cloche_poll(stopping, -1, NULL), 0);
        assert_true(cloche_worker_stopped(stopping));
        assert_string_equal(
                execute_with(*state, "tty -s && test -c $(tty) && echo yes >/dev/tty; exit 4", options)
                        ->out.text,
                "yes\r\n");
        assert_int_equal(cloche_worker_result(((struct fixture *)*state)->worker)->status, 4);
        cloche_resume(stopping);
        assert_int_equal(cloche_wait(stopping, NULL), 0);
        assert_string_equal(cloche_worker_result(stopping)->out.text, "continued\r\n");
        cloche_worker_free(stopping);
}

static void a_record_describes_the_command(void **state)
{
        const char *program, *hash, *script;

        start_sandbox(*state);
        json_t *record = json_loads(
                execute_with(*state, "exit 0", (const char *[]){ "keep-record", "", NULL })->record, 0, NULL);
        assert_int_equal(json_unpack(record, "{s{sssss[ss]}}", "launch", "program", &program,
                                     "program_sha256", &hash, "args", &script, &script),
                         0);
        assert_string_equal(strrchr(program, '/'), "/sh");
        assert_int_equal(strlen(hash), 64);
        assert_string_equal(script, "exit 0");
        json_decref(record);
}

static void usage_is_each_commands_own(void **state)
{
        start_sandbox(*state);
        const cloche_result *busy = execute(*state, "i=0; while [ $i -lt 300000 ]; do i=$((i + 1)); done");
        uint64_t used = busy->user_ns + busy->system_ns;
        const cloche_result *idle = execute(*state, "true");

        assert_true(idle->user_ns + idle->system_ns < used / 4);
}

static void assert_ends_with(struct fixture *fixture, cloche_worker *worker, cloche_reason reason)
{
        assert_int_equal(cloche_wait(worker, NULL), 0);
        assert_int_equal(cloche_worker_result(worker)->reason, reason);
        cloche_worker_free(worker);
        assert_int_equal(cloche_sandbox_poll(sandbox, -1, NULL), 1);
        assert_int_equal(cloche_sandbox_result(sandbox)->reason, reason);

        cloche_worker_free(fixture->worker);
        assert_int_equal(try_command("true", NO_OPTIONS, &fixture->worker, NULL), 0);
        assert_int_equal(cloche_wait(fixture->worker, &fixture->error), -1);
        assert_string_equal(fixture->error.message, "the sandbox has ended");
}

static void stopping_ends_every_command(void **state)
{
        start_sandbox(*state);
        cloche_worker *worker = start_beside(*state, ": >$HOME/up; exec sleep 100");

        assert_int_equal(cloche_sandbox_poll(sandbox, 0, NULL), 0);
        cloche_sandbox_stop(sandbox);
        assert_ends_with(*state, worker, CLOCHE_CANCELLED);
}

static void its_time_out_bounds_its_life(void **state)
{
        cloche_worker *worker = NULL;

        set(*state, "timeout", "1s");
        start_sandbox(*state);
        assert_int_equal(try_command("exec sleep 100", NO_OPTIONS, &worker, NULL), 0);
        assert_ends_with(*state, worker, CLOCHE_TIMEOUT);
}

static void its_limits_hold_for_all_commands_together(void **state)
{
        cloche_worker *worker = NULL;

        set(*state, "cpu-time", "200ms");
        start_sandbox(*state);
        assert_int_equal(try_command("while :; do :; done", NO_OPTIONS, &worker, NULL), 0);
        assert_ends_with(*state, worker, CLOCHE_LIMIT);
}

static void the_command_that_passes_a_limit_at_its_end_says_so(void **state)
{
        set(*state, "memory", "16M");
        start_sandbox(*state);
        assert_int_equal(execute(*state, DAEMON("idle") "sleep .1")->status, 0);
        const cloche_result *result = execute(*state, "perl -e '$held = 1 x 20_000_000'");

        assert_int_equal(result->status, 137);
        assert_string_equal(result->limit, "memory");
}

static void a_command_has_the_time_of_its_own_unwaited_children(void **state)
{
        start_sandbox(*state);
        const cloche_result *result = execute(
                *state, "perl -e '$SIG{CHLD} = q(IGNORE); fork ? wait : do { 1 until (times)[0] > .3 }'");

        assert_in_range(result->user_ns + result->system_ns, 150000000, 10000000000);
        result = execute(*state, "sleep .05");
        assert_in_range(result->user_ns + result->system_ns, 0, 100000000);
}

static void a_worker_outlives_the_handle(void **state)
{
        start_sandbox(*state);
        cloche_worker *worker = start_beside(*state, ": >$HOME/up; exec sleep 100");

        cloche_sandbox_free(sandbox);
        sandbox = NULL;
        assert_int_equal(cloche_wait(worker, NULL), 0);
        assert_int_equal(cloche_worker_result(worker)->signal, SIGKILL);
        cloche_worker_free(worker);
}

static void *execute_many(void *failures)
{
        for (int i = 0; i < 50; i++) {
                cloche_worker *worker = NULL;

                if (try_command("echo one", NO_OPTIONS, &worker, NULL) < 0 || cloche_wait(worker, NULL) < 0 ||
                    strcmp(cloche_worker_result(worker)->out.text, "one\n") != 0)
                        ++*(_Atomic int *)failures;
                cloche_worker_free(worker);
        }
        return NULL;
}

static void threads_share_a_sandbox(void **state)
{
        pthread_t threads[4];
        _Atomic int failures = 0;

        start_sandbox(*state);
        for (size_t i = 0; i < 4; i++)
                assert_int_equal(pthread_create(&threads[i], NULL, execute_many, &failures), 0);
        for (size_t i = 0; i < 4; i++)
                pthread_join(threads[i], NULL);
        assert_int_equal(failures, 0);
}

static void a_mask_comes_back_or_the_sandbox_ends(void **state)
{
        struct fixture *fixture = *state;
        char folder[] = "/tmp/test-sandbox-XXXXXX";

        if (*common_options && strcmp(*common_options, "profile") == 0)
                skip();
        assert_true(mkdtemp(folder) && chdir(folder) == 0);
        set(fixture, "workspace", folder);
        for (int save = 0; save < 3; save++) {
                FILE *file = fopen("new", "w");

                assert_true(file && fputs("A=1", file) >= 0 && fclose(file) == 0 &&
                            rename("new", ".env") == 0);
                if (!sandbox)
                        start_sandbox(fixture);
                assert_string_equal(
                        execute(fixture, "while test -s .env; do sleep .01; done; cat .env; ls -A")->out.text,
                        ".env\n");
        }
        cloche_worker *worker = start_beside(fixture, ": >$HOME/up; exec sleep 100");
        cloche_error error;

        assert_int_equal(symlink("other", "new") | rename("new", ".env"), 0);
        assert_int_equal(cloche_wait(worker, &error), -1);
        assert_non_null(strstr(error.message, "/.env guarded"));
        assert_int_equal(cloche_worker_result(worker)->status, 125);
        cloche_worker_free(worker);
        while (cloche_sandbox_poll(sandbox, -1, &fixture->error) == 0)
                continue;
        assert_non_null(strstr(fixture->error.message, "/.env guarded"));
        assert_int_equal(cloche_sandbox_result(sandbox)->status, 125);
        assert_int_equal(unlink(".env") | chdir("/") | rmdir(folder), 0);
}

static void a_sandbox_takes_no_program(void **state)
{
        struct fixture *fixture = *state;

        set_script(fixture, "true");
        assert_int_equal(cloche_sandbox_start(fixture->spec, NULL, &sandbox, &fixture->error), -1);
        assert_non_null(strstr(fixture->error.message, "without a program"));
}

int main(int count, char **arguments)
{
        const struct CMUnitTest tests[] = {
                sandbox_test(files_and_processes_last_between_commands),
                sandbox_test(a_background_process_can_go_on_writing),
                sandbox_test(output_that_is_on_its_way_arrives),
                sandbox_test(a_time_out_ends_its_own_tree_and_no_other),
                sandbox_test(an_interrupt_and_a_freed_worker_end_the_tree),
                sandbox_test(a_command_has_the_secrets_and_its_own_variables),
                sandbox_test(a_command_can_widen_nothing),
                sandbox_test(a_missing_program_fails_only_its_command),
                sandbox_test(each_command_can_have_a_terminal),
                sandbox_test(a_record_describes_the_command),
                sandbox_test(usage_is_each_commands_own),
                sandbox_test(stopping_ends_every_command),
                sandbox_test(its_time_out_bounds_its_life),
                sandbox_test(its_limits_hold_for_all_commands_together),
                sandbox_test(the_command_that_passes_a_limit_at_its_end_says_so),
                sandbox_test(a_command_has_the_time_of_its_own_unwaited_children),
                sandbox_test(a_worker_outlives_the_handle),
                sandbox_test(threads_share_a_sandbox),
                sandbox_test(a_mask_comes_back_or_the_sandbox_ends),
                sandbox_test(a_sandbox_takes_no_program),
        };

        common_options = arguments + (count > 0);
        return cmocka_run_group_tests(tests, NULL, NULL);
}
