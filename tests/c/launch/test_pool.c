/* Pools, through cloche.h. Each test runs in an empty working directory, which is the workspace. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "fixture.h"

#define pool_test(test) cmocka_unit_test_setup_teardown(test, create_pool_fixture, free_pool_fixture)

/* A copy of a template has its own /dev/shm on top of the template's. */
#define IS_COPY "[ $(grep -c ' /dev/shm ' /proc/self/mountinfo) = 2 ]"

enum {
        COLD = 99,
};

static cloche_pool *pool;
static char workspace[32];

static int create_pool_fixture(void **state)
{
        create_fixture(state);
        pool = cloche_pool_new();
        strcpy(workspace, "/tmp/test-pool-XXXXXX");
        if (!mkdtemp(workspace) || chdir(workspace) < 0)
                return -1;
        set(*state, "workspace", workspace);
        return 0;
}

static int free_pool_fixture(void **state)
{
        cloche_pool_free(pool);
        run(*state, "rm -rf ./* ./.[!.]* 2>/dev/null; true");
        unlink(".env");
        unlink("hidden");
        unlink("file");
        return free_fixture(state) | chdir("/") | rmdir(workspace);
}

static void put(const char *path, const char *content)
{
        FILE *file = fopen("new", "w");

        assert_non_null(file);
        fputs(content, file);
        assert_int_equal(fclose(file) | rename("new", path), 0);
}

static void start_from_pool(struct fixture *fixture, const char *script, cloche_worker **worker)
{
        set_script(fixture, script);
        cloche_worker_free(*worker);
        *worker = NULL;
        assert_succeeds(fixture,
                        cloche_pool_spawn(pool, fixture->spec, fixture->secrets, worker, &fixture->error));
}

static const cloche_result *run_from_pool(struct fixture *fixture, const char *script)
{
        start_from_pool(fixture, script, &fixture->worker);
        return finish(fixture);
}

/* Launches until the script has run in a copy of a template. */
static const cloche_result *run_warm(struct fixture *fixture, const char *script)
{
        char guarded[2000];

        snprintf(guarded, sizeof guarded, IS_COPY " || exit %d; %s", COLD, script);
        for (int attempt = 0; attempt < 1000; attempt++)
                if (run_from_pool(fixture, guarded)->status != COLD)
                        return cloche_worker_result(fixture->worker);
        fail_msg("the pool made no template");
        return NULL;
}

static void a_copy_looks_like_a_cold_sandbox(void **state)
{
        const char *script =
                "env | grep -v ^_= | sort; umask; id; hostname; ls -A / /dev /dev/pts /tmp "
                "/proc/self/fd;"
                "find /worker | sort | xargs stat -c '%n %a %u'; stat -c %a /tmp /dev/shm; cat hidden file;"
                "grep -E '^(Cap|NoNew|Seccomp|Sig[BI])' /proc/self/status; cat /proc/self/limits;"
                "cat /proc/1/environ; touch /usr/x /x; unshare -U true; cat $KEY";
        char cold[8000];

        put("file", "shown\n");
        put("hidden", "hidden\n");
        set(*state, "mask", "hidden");
        set(*state, "secret-as-file", "KEY");
        assert_int_equal(
                cloche_secrets_bind(((struct fixture *)*state)->secrets, "KEY", "open-sesame", 11, NULL), 0);
        const cloche_result *result = run(*state, script);
        snprintf(cold, sizeof cold, "%s%s", result->out.text, result->err.text);
        assert_non_null(strstr(cold, "shown\nSigBlk"));
        assert_non_null(strstr(cold, "[REDACTED]"));

        result = run_warm(*state, script);
        assert_memory_equal(result->out.text, cold, result->out.size);
        assert_string_equal(result->err.text, cold + result->out.size);
}

static void nothing_of_one_worker_meets_the_next(void **state)
{
        const char *script = "ls -A /dev/shm /worker/home | grep left; test -e /tmp/left && echo file;"
                             "grep -l sleep /proc/[0-9]*/comm; tail -n +2 /proc/sysvipc/shm;"
                             "touch /tmp/left /dev/shm/left /worker/home/left; ipcmk -M 4096 >/dev/null;"
                             "setsid sleep 100 >/dev/null 2>&1 & echo clean";

        for (int i = 0; i < 20; i++)
                assert_string_equal(run_warm(*state, script)->out.text, "clean\n");
}

static void each_copy_has_its_limits_to_itself(void **state)
{
        set(*state, "memory", "32M");
        set(*state, "cpu-time", "500ms");
        set(*state, "pids", "4");
        assert_string_equal(run_warm(*state, "head -n1 /proc/meminfo")->out.text,
                            "MemTotal:          32768 kB\n");
        for (int i = 0; i < 4; i++)
                assert_int_equal(run_warm(*state, "head -c 20M /dev/zero >/tmp/file")->status, 0);
        assert_int_equal(run_warm(*state, "head -c 40M /dev/zero >/tmp/file")->status, 137);
        assert_int_equal(run_warm(*state, "while :; do :; done")->status, 137);
        for (int i = 0; i < 4; i++)
                assert_string_equal(
                        run_warm(*state, "for i in 1 2 3 4; do sleep 9 & echo $i; done")->out.text,
                        "1\n2\n3\n");
}

static void no_trace_in_the_network_meets_the_next(void **state)
{
        /* A socket in TIME_WAIT; a counter that moves without any packet; a name that a cycle of sockets
         * holds. */
        static const char *const traces[] = {
                "s = create_server((\"127.0.0.1\", 8000)); c = create_connection((\"127.0.0.1\", 8000)); "
                "s.accept()[0].close()",
                "socket(AF_INET, SOCK_DGRAM).connect_ex((\"192.0.2.1\", 9))",
                "s = socket(AF_UNIX, SOCK_DGRAM); s.bind(\"\\0left\"); s.connect(\"\\0left\"); send_fds(s, "
                "[b\"x\"], [s.fileno()])",
        };
        const char *look = "cat /proc/net/tcp /proc/net/snmp /proc/net/dev; grep left /proc/net/unix";
        char untouched[8000], script[1000];

        snprintf(untouched, sizeof untouched, "%s", run(*state, look)->out.text);
        for (size_t i = 0; i < sizeof traces / sizeof *traces; i++) {
                snprintf(script, sizeof script, "%s; python3 -Sc 'from socket import *; %s'", look,
                         traces[i]);
                for (int turn = 0; turn < 6; turn++) {
                        const cloche_result *result = run_warm(*state, script);

                        assert_string_equal(result->err.text, "");
                        assert_string_equal(result->out.text, untouched);
                }
        }
}

static void workers_that_run_at_once_share_no_network(void **state)
{
        struct fixture *fixture = *state;
        cloche_worker *workers[3] = { NULL };

        for (int i = 0; i < 10; i++)
                run_warm(fixture, "true");
        for (size_t i = 0; i < 3; i++)
                start_from_pool(
                        fixture,
                        "readlink /proc/self/ns/net >>seen; until [ $(wc -l <seen) = 3 ]; do sleep .01; done",
                        &workers[i]);
        for (size_t i = 0; i < 3; i++) {
                assert_succeeds(fixture, cloche_wait(workers[i], &fixture->error));
                cloche_worker_free(workers[i]);
        }
        assert_string_equal(run(fixture, "sort -u seen | wc -l")->out.text, "3\n");
}

static void masks_are_those_of_the_moment(void **state)
{
        const char *script = "cat .env 2>/dev/null; echo end";

        run_warm(*state, script);
        for (int i = 0; i < 5; i++) {
                put(".env", "PASSWORD=made-up-value\n");
                assert_string_equal(run_from_pool(*state, script)->out.text, "end\n");
                assert_string_equal(run_warm(*state, script)->out.text, "end\n");
        }
}

static void a_mask_comes_back_in_a_copy(void **state)
{
        struct fixture *fixture = *state;

        put(".env", "PASSWORD=made-up-value\n");
        for (int i = 0; i < 10; i++)
                run_warm(fixture, "true");
        start_from_pool(fixture,
                        IS_COPY " || echo cold; touch begun; until test -e go; do sleep .01; done;"
                                "while test -s .env; do sleep .01; done; cat .env go",
                        &fixture->worker);
        while (access("begun", F_OK) < 0)
                assert_int_equal(cloche_poll(fixture->worker, 10, NULL), 0);
        put(".env", "PASSWORD=another-made-up-value\n");
        put("go", "end\n");
        assert_string_equal(finish(fixture)->out.text, "end\n");
}

static void grants_are_those_of_the_moment(void **state)
{
        put("file", "first");
        set(*state, "read", "file");
        assert_string_equal(run_warm(*state, "cat file")->out.text, "first");
        put("file", "second");
        assert_string_equal(run_from_pool(*state, "cat file; echo 2>/dev/null >file")->out.text, "second");
        assert_string_equal(run_warm(*state, "cat file; echo 2>/dev/null >file")->out.text, "second");
        assert_int_not_equal(cloche_worker_result(((struct fixture *)*state)->worker)->status, 0);
}

static void limits_and_ends_are_each_workers_own(void **state)
{
        struct fixture *fixture = *state;

        set(fixture, "tmp-size", "1M");
        for (int i = 0; i < 5; i++)
                assert_int_equal(
                        run_warm(fixture,
                                 "head -c 800K /dev/zero >/tmp/a && ! head -c 800K /dev/zero >/dev/shm/b")
                                ->status,
                        0);
        set(fixture, "timeout", "500ms");
        assert_int_equal(run_warm(fixture, "sleep 100")->status, 124);
        assert_int_equal(run_warm(fixture, "exit 7")->status, 7);
}

static void a_worker_outlives_its_pool(void **state)
{
        struct fixture *fixture = *state;

        run_warm(fixture, "true");
        start_from_pool(fixture, "until test -e go; do sleep .01; done; echo done", &fixture->worker);
        cloche_pool_free(pool);
        pool = NULL;
        put("go", "");
        assert_string_equal(finish(fixture)->out.text, "done\n");
        assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

static void *launch_many(void *state)
{
        const struct fixture *fixture = state;
        intptr_t failures = 0;

        for (int i = 0; i < 40; i++) {
                cloche_worker *worker = NULL;

                failures += cloche_pool_spawn(pool, fixture->spec, NULL, &worker, NULL) < 0 ||
                            cloche_wait(worker, NULL) < 0 || cloche_worker_result(worker)->status != 0;
                cloche_worker_free(worker);
        }
        return failures ? state : NULL;
}

static void threads_share_a_pool(void **state)
{
        pthread_t threads[4];
        void *failed;

        set_script(*state, "mkdir /tmp/only-one");
        for (size_t i = 0; i < 4; i++)
                assert_int_equal(pthread_create(&threads[i], NULL, launch_many, *state), 0);
        for (size_t i = 0; i < 4; i++) {
                pthread_join(threads[i], &failed);
                assert_null(failed);
        }
}

/* For a caller that has a mount namespace of its own. */
static void a_new_mount_of_the_hosts_shows(void **state)
{
        assert_int_equal(mkdir("below", 0755), 0);
        assert_string_equal(run_warm(*state, "ls below")->out.text, "");
        assert_int_equal(mount("tmpfs", "below", "tmpfs", 0, NULL), 0);
        assert_int_equal(mkdir("below/new", 0755), 0);
        assert_string_equal(run_from_pool(*state, "ls below")->out.text, "new\n");
        assert_int_equal(umount2("below", MNT_DETACH), 0);
}

int main(int count, char **arguments)
{
        const struct CMUnitTest with_mounts[] = { pool_test(a_new_mount_of_the_hosts_shows) };
        const struct CMUnitTest tests[] = {
                pool_test(a_copy_looks_like_a_cold_sandbox),
                pool_test(nothing_of_one_worker_meets_the_next),
                pool_test(each_copy_has_its_limits_to_itself),
                pool_test(no_trace_in_the_network_meets_the_next),
                pool_test(workers_that_run_at_once_share_no_network),
                pool_test(masks_are_those_of_the_moment),
                pool_test(a_mask_comes_back_in_a_copy),
                pool_test(grants_are_those_of_the_moment),
                pool_test(limits_and_ends_are_each_workers_own),
                pool_test(a_worker_outlives_its_pool),
                pool_test(threads_share_a_pool),
        };

        if (count > 1 && strcmp(arguments[1], "mounts") == 0)
                return cmocka_run_group_tests(with_mounts, NULL, NULL);
        return cmocka_run_group_tests(tests, NULL, NULL);
}
