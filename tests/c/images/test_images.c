/* The image store through the C API. */
#include "../scratch.h"
#include "../shortage.h"

#include <glob.h>
#include <jansson.h>

#include "base/process.h"

/* As whoever runs the tests, since another user may be unable to reach the helper. */
static int enter_store(void **path)
{
        const struct process_start tar = { .path = "/bin/tar",
                                           .arguments =
                                                   (const char *[]){ "tar", "-cf", "app.tar", "file", NULL },
                                           .fds = (int[]){ -1, -1, -1 },
                                           .fd_count = 3 };
        int process;

        *path = strdup("/tmp/test-XXXXXX");
        if (!*path || !mkdtemp(*path) || chdir(*path) < 0 || setenv("CLOCHE_HOME", *path, 1) < 0)
                return -1;
        put_file("file", "content");
        return process_spawn(&tar, &process, NULL) < 0 ? -1 : process_reap(&process);
}

static size_t count_in_store(const char *pattern)
{
        glob_t found = { 0 };
        size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;

        globfree(&found);
        return count;
}

static int cancel(void *total_heard, const char *step, uint64_t done, uint64_t total)
{
        assert_string_equal(step, "reading");
        assert_in_range(done, 1, total);
        *(uint64_t *)total_heard = total;
        return -1;
}

static void test_progress_can_cancel_a_load(void **state)
{
        struct stat archive;
        cloche_error error;
        uint64_t total = 0;

        (void)state;
        assert_int_equal(cloche_image_load("app.tar", NULL, cancel, &total, NULL, &error), -1);
        assert_int_equal(error.number, ECANCELED);
        assert_return_code(stat("app.tar", &archive), errno);
        assert_int_equal(total, archive.st_size);
        assert_int_equal(count_in_store("images/v1/*/*"), 0);
}

static int load_list_and_remove(cloche_error *error)
{
        scoped_free char *loaded = NULL, *listed = NULL;

        TRY(cloche_image_load("app.tar", NULL, NULL, NULL, &loaded, error));
        TRY(cloche_image_list(&listed, error));
        assert_contains(loaded, "\"name\": \"app\"");
        assert_contains(listed, "\"size\": 7");
        return cloche_image_remove("app", error);
}

static void test_any_allocation_may_fail(void **state)
{
        cloche_error error;

        (void)state;
        json_set_alloc_funcs(malloc, free);
        for (long allowed = 0, left = -1; left < 0; allowed++) {
                allocations_left = allowed;
                int result = load_list_and_remove(&error);
                left = allocations_left;
                allocations_left = -1;

                if (result < 0 && left >= 0)
                        fail_msg("after %ld allocations: %s", allowed, error.message);
                assert_true(count_in_store("images/v1/names/*") <=
                            count_in_store("images/v1/content/*/root/file"));
        }
        assert_int_equal(count_in_store("images/v1/*/*"), 0);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test_setup_teardown(test_progress_can_cancel_a_load, enter_store, leave_scratch),
                cmocka_unit_test_setup_teardown(test_any_allocation_may_fail, enter_store, leave_scratch),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
