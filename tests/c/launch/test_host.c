/* The library in hosts that have threads, odd descriptors and their own ideas about signals. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

enum {
        THREADS = 8,
        LAUNCHES_EACH = 10,
        WORKERS_AT_ONCE = 50,
};

static void *launch_many(void *argument)
{
        const struct fixture *shared = argument;
        bool right = true;

        for (int i = 0; i < LAUNCHES_EACH && right; i++) {
                cloche_worker *worker = NULL;

                right = cloche_spawn(shared->spec, shared->secrets, &worker, NULL) == 0 &&
                        cloche_wait(worker, NULL) == 0 &&
                        strcmp(cloche_worker_result(worker)->out.text, "[REDACTED]\n0\n1\n2\n3\n") == 0;
                cloche_worker_free(worker);
        }
        return right ? argument : NULL;
}

static void threads_share_a_spec_and_leak_no_descriptor_to_each_other(void **state)
{
        pthread_t threads[THREADS];
        void *result;

        give_secret(*state, "TOKEN", "open-sesame-42");
        set_script(*state, "echo $TOKEN; ls /proc/self/fd");
        for (int i = 0; i < THREADS; i++)
                pthread_create(&threads[i], NULL, launch_many, *state);
        for (int i = 0; i < THREADS; i++) {
                pthread_join(threads[i], &result);
                assert_non_null(result);
        }
}

static void *spawn_only(void *argument)
{
        struct fixture *fixture = argument;

        cloche_spawn(fixture->spec, NULL, &fixture->worker, &fixture->error);
        return NULL;
}

static void a_worker_outlives_the_thread_that_spawned_it(void **state)
{
        struct fixture *fixture = *state;
        pthread_t thread;
        int ends[2];

        assert_return_code(pipe2(ends, O_CLOEXEC), errno);
        cloche_spec_connect(fixture->spec, CLOCHE_STDIN, ends[0], NULL);
        set_script(fixture, "cat");
        pthread_create(&thread, NULL, spawn_only, fixture);
        pthread_join(thread, NULL);

        assert_int_equal(write(ends[1], "alive", 5), 5);
        close(ends[1]);
        assert_string_equal(finish(fixture)->out.text, "alive");
        close(ends[0]);
}

static void one_thread_drives_many_by_their_descriptors(void **state)
{
        struct fixture *fixture = *state;
        cloche_worker *workers[WORKERS_AT_ONCE];
        struct pollfd events[WORKERS_AT_ONCE];

        set_script(fixture, "head -c 200000 /dev/zero");
        for (int i = 0; i < WORKERS_AT_ONCE; i++) {
                assert_succeeds(fixture, cloche_spawn(fixture->spec, NULL, &workers[i], &fixture->error));
                events[i] = (struct pollfd){ .fd = cloche_worker_fd(workers[i]), .events = POLLIN };
        }
        for (int left = WORKERS_AT_ONCE; left && poll(events, WORKERS_AT_ONCE, -1) > 0;)
                for (int i = 0; i < WORKERS_AT_ONCE; i++)
                        if (events[i].revents && cloche_poll(workers[i], 0, NULL) != 0) {
                                assert_int_equal(cloche_worker_result(workers[i])->out.counts.total_bytes,
                                                 200000);
                                cloche_worker_free(workers[i]);
                                events[i].fd = -1;
                                left--;
                        }
}

static void the_status_arrives_while_sigchld_is_ignored(void **state)
{
        signal(SIGCHLD, SIG_IGN);
        assert_int_equal(run(*state, "exit 9")->status, 9);
        signal(SIGCHLD, SIG_DFL);
}

static void no_child_is_left_to_reap(void **state)
{
        run(*state, "sleep 300 &");
        assert_int_equal(waitpid(-1, NULL, WNOHANG | __WALL), -1);
}

static void a_closed_sink_reaches_the_worker_and_spares_the_host(void **state)
{
        struct fixture *fixture = *state;
        int ends[2];

        assert_return_code(pipe2(ends, O_CLOEXEC), errno);
        close(ends[0]);
        cloche_spec_connect(fixture->spec, CLOCHE_STDOUT, ends[1], NULL);
        assert_int_equal(run(fixture, "exec yes")->signal, SIGPIPE);
        give_secret(fixture, "TOKEN", "open-sesame-42");
        assert_int_equal(run(fixture, "exec yes")->signal, SIGPIPE);
        close(ends[1]);
}

static void works_with_the_standard_descriptors_closed(void **state)
{
        struct fixture *fixture = *state;
        int saved[3];

        set_script(fixture, "echo out; echo err >&2; cat");
        for (int fd = 0; fd < 3; fd++)
                saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, 3);
        close_range(0, 2, 0);
        cloche_spawn(fixture->spec, NULL, &fixture->worker, &fixture->error);
        bool right = fixture->worker && cloche_wait(fixture->worker, &fixture->error) == 0 &&
                     strcmp(cloche_worker_result(fixture->worker)->out.text, "out\n") == 0 &&
                     strcmp(cloche_worker_result(fixture->worker)->err.text, "err\n") == 0;
        cloche_worker_free(fixture->worker);
        fixture->worker = NULL;
        for (int fd = 0; fd < 3; fd++) {
                dup2(saved[fd], fd);
                close(saved[fd]);
        }
        assert_true(right);
}

static void the_hosts_own_settings_stay(void **state)
{
        sigset_t mask;
        mode_t before = umask(0777);

        assert_string_equal(run(*state, "umask")->out.text, "0077\n");
        assert_int_equal(umask(before), 0777);
        sigprocmask(SIG_BLOCK, NULL, &mask);
        assert_true(sigisemptyset(&mask));
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                launch_test(threads_share_a_spec_and_leak_no_descriptor_to_each_other),
                launch_test(a_worker_outlives_the_thread_that_spawned_it),
                launch_test(one_thread_drives_many_by_their_descriptors),
                launch_test(the_status_arrives_while_sigchld_is_ignored),
                launch_test(no_child_is_left_to_reap),
                launch_test(a_closed_sink_reaches_the_worker_and_spares_the_host),
                launch_test(works_with_the_standard_descriptors_closed),
                launch_test(the_hosts_own_settings_stay),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
