#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "../scratch.h"
#include "../shortage.h"

static bool exists(const char *path)
{
        return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static void assert_removes(const char *path)
{
        struct rlimit before = allow_descriptors(8);

        allocations_left = 0;
        int result = remove_tree(AT_FDCWD, path), number = errno;
        allocations_left = -1;
        setrlimit(RLIMIT_NOFILE, &before);
        assert_return_code(result, number);
        assert_false(exists(path));
}

static void removes_any_kind_of_file(void **state)
{
        (void)state;
        put_file("file", "");
        put_directory("empty");
        assert_int_equal(mkfifo("pipe", 0), 0);
        assert_removes("file");
        assert_removes("empty");
        assert_removes("pipe");
        assert_removes("missing");
}

static void removes_directories_of_any_mode(void **state)
{
        (void)state;
        for (mode_t mode = 0; mode <= 0777; mode += 0111) {
                char path[] = "d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/file";

                close(put_chain("d", 16));
                put_file(path, "");
                for (char *slash; (slash = strrchr(path, '/'));) {
                        *slash = '\0';
                        assert_int_equal(chmod(path, mode), 0);
                }
                assert_removes("d");
        }
}

static void leaves_alone_what_links_lead_to(void **state)
{
        struct stat status;

        (void)state;
        put_directory("outside");
        put_file("outside/file", "");
        put_directory("tree");
        assert_int_equal(symlink("../outside", "tree/link"), 0);
        assert_int_equal(symlink("outside", "link"), 0);
        assert_int_equal(link("outside/file", "tree/hard"), 0);
        assert_int_equal(chmod("outside/file", 0), 0);
        assert_int_equal(chmod("outside", 0111), 0);

        assert_removes("tree");
        assert_removes("link");
        assert_int_equal(stat("outside", &status), 0);
        assert_int_equal(status.st_mode, S_IFDIR | 0111);
        assert_int_equal(stat("outside/file", &status), 0);
        assert_int_equal(status.st_mode, S_IFREG);
}

static void removes_a_tree_deeper_than_any_path(void **state)
{
        (void)state;
        close(put_chain("deep", 3000));
        assert_removes("deep");
}

static void copes_with_the_names_that_it_uses_itself(void **state)
{
        char name[64];

        (void)state;
        close(put_chain(".deep-0", 20));
        for (int i = 1; i < 300; i++) {
                snprintf(name, sizeof name, ".deep-0/.deep-%d", i);
                if (i % 3 == 0)
                        put_file(name, "");
                else
                        put_directory(name);
                snprintf(name, sizeof name, ".deep-0/.deep-%d/file", i);
                if (i % 3 == 1)
                        put_file(name, "");
        }
        assert_removes(".deep-0");
}

static void reports_what_it_may_not_remove(void **state)
{
        (void)state;
        close(put_chain("d", 2));
        assert_int_equal(remove_tree(AT_FDCWD, "d/d/.."), -1);
        assert_int_equal(errno, EINVAL);
        assert_int_equal(chmod("d", 0555), 0);
        assert_int_equal(remove_tree(AT_FDCWD, "d/d"), -1);
        assert_int_equal(errno, EACCES);
}

enum mount_outcome {
        SPARED,
        HARMED,
        CANNOT_MOUNT,
};

static enum mount_outcome remove_around_a_mount(void)
{
        if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0 || mount("outside", "d/d/d", NULL, MS_BIND, NULL) < 0)
                return CANNOT_MOUNT;
        return remove_tree(AT_FDCWD, "d") < 0 && errno == EBUSY ? SPARED : HARMED;
}

static void enters_no_other_mount(void **state)
{
        int status;

        (void)state;
        close(put_chain("d", 3));
        put_file("d/d/file", "");
        put_directory("outside");
        put_file("outside/file", "");

        pid_t child = fork();
        if (child == 0)
                _exit(remove_around_a_mount());
        assert_int_equal(waitpid(child, &status, 0), child);
        if (WEXITSTATUS(status) == CANNOT_MOUNT) {
                print_message("this user may not mount in a namespace of its own\n");
                skip();
        }
        assert_int_equal(status, SPARED);
        assert_true(exists("outside/file"));
        assert_false(exists("d/d/file"));
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                scratch_test(removes_any_kind_of_file),
                scratch_test(removes_directories_of_any_mode),
                scratch_test(leaves_alone_what_links_lead_to),
                scratch_test(removes_a_tree_deeper_than_any_path),
                scratch_test(copes_with_the_names_that_it_uses_itself),
                scratch_test(reports_what_it_may_not_remove),
                scratch_test(enters_no_other_mount),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
