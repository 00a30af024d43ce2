/* Batches through the public interface. */
#include <ftw.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "cloche.h"

struct fixture {
        char out[32];
        cloche_batch *batch;
        cloche_error error;
        char seen[512]; /* by the observer */
};

static int set_up(void **state)
{
        struct fixture *fixture = *state = malloc(sizeof *fixture);

        *fixture = (struct fixture){ .out = "/tmp/test-XXXXXX" };
        return mkdtemp(fixture->out) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
        (void)status, (void)kind, (void)place;
        return remove(path);
}

static int tear_down(void **state)
{
        struct fixture *fixture = *state;

        cloche_batch_free(fixture->batch);
        int result = nftw(fixture->out, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
        free(fixture);
        return result;
}

static void observe(void *context, const cloche_job_result *result)
{
        struct fixture *fixture = context;
        size_t used = strlen(fixture->seen);

        assert_non_null(strstr(result->record, "\"outcome\""));
        snprintf(fixture->seen + used, sizeof fixture->seen - used, "%s %zu %s %s\n", result->name,
                 result->line, result->out_log, result->verdict ?: result->failure ?: "fine");
}

/* Replaces the fixture's batch. */
static cloche_batch *prepare(struct fixture *fixture, const char *lines)
{
        cloche_batch_free(fixture->batch);
        cloche_batch *batch = fixture->batch = cloche_batch_new();

        assert_int_equal(cloche_batch_set(batch, "out", fixture->out, &fixture->error), 0);
        assert_int_equal(cloche_batch_set(batch, "jobs", "1", &fixture->error), 0);
        assert_int_equal(cloche_batch_set(batch, "resume", NULL, &fixture->error), 0);
        assert_int_equal(cloche_batch_parse(batch, lines, strlen(lines), NULL, &fixture->error), 0);
        cloche_batch_observe(batch, observe, fixture);
        return batch;
}

static void runs_from_the_hosts_own_loop_and_resumes(void **state)
{
        static const char lines[] = "{\"name\": \"a\", \"program\": \"printenv\", \"args\": [\"T\"], "
                                    "\"env\": {\"T\": \"{secret}\"}}\n"
                                    "{\"name\": \"b\", \"program\": \"printenv\", \"args\": [\"T\"]}\n";
        struct fixture *fixture = *state;
        cloche_secrets *secrets = cloche_secrets_new();

        assert_int_equal(cloche_secrets_bind(secrets, "T", "open-sesame", 11, &fixture->error), 0);
        for (size_t round = 0; round < 2; round++) {
                cloche_batch *batch = prepare(fixture, lines);
                int ended = cloche_batch_start(batch, secrets, &fixture->error);
                struct pollfd readable = { .fd = cloche_batch_fd(batch), .events = POLLIN };

                while (ended == 0 && poll(&readable, 1, -1) == 1)
                        ended = cloche_batch_poll(batch, 0, &fixture->error);
                assert_int_equal(ended, 1);
                assert_int_equal(cloche_batch_progress(batch)->skipped, round);
                assert_int_equal(cloche_batch_progress(batch)->succeeded, 1 - round);
                assert_int_equal(cloche_batch_progress(batch)->failed, 1);
        }
        assert_string_equal(fixture->seen, "a 1 logs/a.out fine\n"
                                           "b 2 logs/b.out exit status 1\n"
                                           "b 2 logs/b.out exit status 1\n");
        cloche_batch_free(fixture->batch);
        fixture->batch = NULL;
        cloche_secrets_free(secrets);
}

static void a_verdict_is_told_once_and_counted_again(void **state)
{
        struct fixture *fixture = *state;

        for (size_t round = 0; round < 2; round++) {
                cloche_batch *batch = prepare(
                        fixture, "{\"name\": \"a\", \"program\": \"false\", \"expect\": {\"status\": 1}}\n"
                                 "{\"name\": \"b\", \"program\": \"true\", \"expect\": {\"status\": 1}}");

                assert_int_equal(cloche_batch_start(batch, NULL, &fixture->error), 0);
                assert_int_equal(cloche_batch_poll(batch, -1, &fixture->error), 1);
                assert_int_equal(cloche_batch_progress(batch)->skipped, round);
                assert_int_equal(cloche_batch_progress(batch)->failed, 1);
                assert_int_equal(cloche_batch_progress(batch)->rejected, 1);
        }
        assert_string_equal(fixture->seen, "a 1 logs/a.out accepted\n"
                                           "b 2 logs/b.out wrong_status\n");
}

static cloche_batch *start_sleepers(struct fixture *fixture)
{
        cloche_batch *batch =
                prepare(fixture, "{\"name\": \"a\", \"program\": \"sleep\", \"args\": [\"999\"]}\n"
                                 "{\"name\": \"b\", \"program\": \"sleep\", \"args\": [\"999\"]}");

        assert_int_equal(cloche_batch_start(batch, NULL, &fixture->error), 0);
        assert_int_equal(cloche_batch_poll(batch, 0, &fixture->error), 0);
        assert_int_equal(cloche_batch_progress(batch)->running, 1);
        return batch;
}

static void cancelling_ends_what_runs_and_starts_no_more(void **state)
{
        struct fixture *fixture = *state;
        cloche_batch *batch = start_sleepers(fixture);

        cloche_batch_cancel(batch);
        assert_int_equal(cloche_batch_poll(batch, -1, &fixture->error), 1);
        assert_string_equal(fixture->seen, "a 1 logs/a.out cancelled\n");
}

static void freeing_ends_the_jobs_and_frees_the_directory(void **state)
{
        struct fixture *fixture = *state;

        start_sleepers(fixture);
        start_sleepers(fixture);
        assert_string_equal(fixture->seen, "");
}

static void polling_goes_on_while_a_file_is_hashed(void **state)
{
        struct fixture *fixture = *state;
        char path[64], line[128];

        /* Sparse, and many minutes of work. */
        snprintf(path, sizeof path, "%s/huge", fixture->out);
        assert_int_equal(mknod(path, S_IFREG | 0700, 0), 0);
        assert_int_equal(truncate(path, (off_t)1 << 40), 0);
        snprintf(line, sizeof line, "{\"name\": \"a\", \"program\": \"%s\"}", path);

        cloche_batch *batch = prepare(fixture, line);
        assert_int_equal(cloche_batch_start(batch, NULL, &fixture->error), 0);
        assert_int_equal(cloche_batch_poll(batch, 0, &fixture->error), 0);
        assert_int_equal(cloche_batch_poll(batch, 20, &fixture->error), 0);
        cloche_batch_cancel(batch);
        assert_int_equal(cloche_batch_poll(batch, -1, &fixture->error), 1);
        assert_non_null(strstr(fixture->seen, "cancel"));
}

static void an_option_starts_where_the_host_was(void **state)
{
        struct fixture *fixture = *state;
        cloche_batch *batch =
                prepare(fixture, "{\"name\": \"a\", \"program\": \"ls\", \"args\": [\"logs\"]}");

        assert_int_equal(chdir(fixture->out), 0);
        assert_int_equal(cloche_batch_set(batch, "workspace", ".", &fixture->error), 0);
        assert_int_equal(chdir("/usr"), 0);
        assert_int_equal(cloche_batch_start(batch, NULL, &fixture->error), 0);
        assert_int_equal(cloche_batch_poll(batch, -1, &fixture->error), 1);
        assert_string_equal(fixture->seen, "a 1 logs/a.out fine\n");
}

static void calls_out_of_order_are_refused(void **state)
{
        struct fixture *fixture = *state;
        cloche_error *error = &fixture->error;
        cloche_batch *batch = prepare(fixture, "{}");

        assert_int_equal(cloche_batch_poll(batch, 0, error), -1);
        assert_int_equal(cloche_batch_parse(batch, "", 0, NULL, error), -1);
        assert_int_equal(cloche_batch_set(batch, "secret", "T", error), -1);
        assert_int_equal(cloche_batch_set(batch, "out", NULL, error), -1);
        assert_int_equal(cloche_batch_start(batch, NULL, error), -1);
        assert_int_equal(cloche_batch_set(batch, "jobs", "2", error), -1);
        assert_int_equal(cloche_batch_poll(batch, 0, error), -1);
        assert_non_null(strstr(error->message, "jobs:1: no program"));
}

#define batch_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
        const struct CMUnitTest tests[] = {
                batch_test(runs_from_the_hosts_own_loop_and_resumes),
                batch_test(a_verdict_is_told_once_and_counted_again),
                batch_test(cancelling_ends_what_runs_and_starts_no_more),
                batch_test(freeing_ends_the_jobs_and_frees_the_directory),
                batch_test(an_option_starts_where_the_host_was),
                batch_test(polling_goes_on_while_a_file_is_hashed),
                batch_test(calls_out_of_order_are_refused),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
