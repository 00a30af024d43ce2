/* tests/digest compares the tree hash with a second implementation. */
#include <sys/inotify.h>

#include "../scratch.h"
#include "../shortage.h"
#include "digest/cache.h"

#define ABC "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
#define EMPTY "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

DEFINE_SCOPED(struct digest_cache *, digest_cache_free)

static cloche_error error;

static struct digest digest_of(const char *path, struct digest_cache *cache)
{
        struct digest digest;

        if (digest_path(path, cache, &digest, &error) < 0)
                fail_msg("%s", error.message);
        return digest;
}

static void assert_digest(const char *path, struct digest_cache *cache, struct digest expected)
{
        struct digest digest = digest_of(path, cache);

        assert_string_equal(digest.hex, expected.hex);
}

static void assert_refused(const char *path, const char *message)
{
        struct digest digest;

        assert_int_equal(digest_path(path, NULL, &digest, &error), -1);
        assert_contains(error.message, message);
}

/* Counts `event` on `path` from now on. */
static int watch(const char *path, uint32_t event)
{
        int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

        assert_return_code(inotify_add_watch(fd, path, event), errno);
        return fd;
}

static bool has_fired(int watch_fd)
{
        char events[4096];

        return read(watch_fd, events, sizeof events) > 0;
}

static void a_file_has_its_plain_sha256(void **state)
{
        (void)state;
        put_file("abc", "abc");
        put_file("empty", "");
        assert_int_equal(symlink("abc", "link"), 0);
        assert_digest("abc", NULL, (struct digest){ ABC });
        assert_digest("link", NULL, (struct digest){ ABC });
        assert_digest("empty", NULL, (struct digest){ EMPTY });
        assert_digest("abc", NULL, digest_bytes(LITERAL("abc")));
        assert_digest("empty", NULL, digest_bytes((struct bytes){ 0 }));
        /* It states a size of 0. */
        assert_digest("/proc/sys/kernel/ostype", NULL, digest_bytes(LITERAL("Linux\n")));
}

static void special_files_are_named_and_never_opened(void **state)
{
        (void)state;
        put_directory("tree");
        put_directory("tree/sub");
        assert_int_equal(mkfifo("tree/sub/pipe", 0600), 0);

        scoped_fd int opened = watch("tree/sub/pipe", IN_OPEN);
        assert_refused("tree/", "cannot hash tree/sub/pipe: it is a pipe");
        assert_refused("tree/sub/pipe", "cannot hash tree/sub/pipe: it is a pipe");
        assert_refused("/dev/zero", "cannot hash /dev/zero: it is a device");
        assert_false(has_fired(opened));
}

static void what_cannot_be_read_is_an_error(void **state)
{
        (void)state;
        assert_refused("missing", "cannot hash missing: No such file");
        put_directory("tree");
        put_file("tree/file", "");
        assert_int_equal(chmod("tree/file", 0), 0);
        assert_refused("tree", "cannot hash tree/file: Permission denied");
        assert_int_equal(chmod("tree", 0), 0);
        assert_refused(".", "cannot hash ./tree: Permission denied");
}

static void depth_takes_few_descriptors(void **state)
{
        enum {
                DEPTH = 3000,
        };
        scoped_fd int innermost = put_chain("deep", DEPTH);
        struct digest expected = digest_bytes(LITERAL("cloche1-tree\0")), digest;

        (void)state;
        for (int i = 0; i < DEPTH; i++) {
                char listing[128];
                int size = snprintf(listing, sizeof listing, "cloche1-tree%cd%sdeep", 0, expected.hex);

                expected = digest_bytes((struct bytes){ listing, (size_t)size + 1 });
        }

        struct rlimit before = allow_descriptors(8);
        int result = digest_path(".", NULL, &digest, &error);
        setrlimit(RLIMIT_NOFILE, &before);
        assert_int_equal(result, 0);
        assert_string_equal(digest.hex, expected.hex);

        assert_int_equal(mkfifoat(innermost, "pipe", 0600), 0);
        assert_refused(".", "cannot hash .../deep/");
        assert_contains(error.message, "/deep/pipe: it is a pipe");
}

static void await_next_tick(const char *path)
{
        struct stat status;

        assert_int_equal(stat(path, &status), 0);
        while (!cache_may_trust(&status))
                usleep(1000);
}

static void a_cached_file_is_read_once(void **state)
{
        scoped(digest_cache_free_pointer) struct digest_cache *cache = digest_cache_new();

        (void)state;
        put_file("shared", "abc");
        await_next_tick("shared");

        struct digest tree = digest_of(".", NULL);
        scoped_fd int accessed = watch("shared", IN_ACCESS);
        assert_digest("shared", cache, (struct digest){ ABC });
        assert_true(has_fired(accessed));
        assert_digest("shared", cache, (struct digest){ ABC });
        assert_digest(".", cache, tree);
        assert_false(has_fired(accessed));
}

static void the_cache_sees_every_write(void **state)
{
        scoped(digest_cache_free_pointer) struct digest_cache *cache = digest_cache_new();
        const struct timespec epoch[2] = { 0 };

        (void)state;
        for (char text[] = "a"; text[0] <= 'z'; text[0]++) {
                put_file("file", text);
                assert_int_equal(utimensat(AT_FDCWD, "file", epoch, 0), 0);
                if (text[0] % 8 == 0)
                        await_next_tick("file");
                assert_digest("file", cache, digest_bytes(bytes_of(text)));
        }
}

static void a_failed_allocation_never_changes_the_digest(void **state)
{
        char name[32];

        (void)state;
        put_directory("sub");
        for (int i = 0; i < 400; i++) {
                snprintf(name, sizeof name, "sub/%d", i);
                put_file(name, name);
        }
        await_next_tick(name);

        struct digest expected = digest_of(".", NULL), digest;
        int failures = 0;
        for (long allowed = 0; allowed < 20; allowed++) {
                scoped(digest_cache_free_pointer) struct digest_cache *cache = digest_cache_new();

                allocations_left = allowed;
                if (digest_path(".", cache, &digest, &error) == 0) {
                        assert_string_equal(digest.hex, expected.hex);
                } else {
                        assert_int_equal(error.number, ENOMEM);
                        failures++;
                }
                assert_true(allocations_left < 0);
        }
        assert_in_range(failures, 1, 19);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                scratch_test(a_file_has_its_plain_sha256),
                scratch_test(special_files_are_named_and_never_opened),
                scratch_test(what_cannot_be_read_is_an_error),
                scratch_test(depth_takes_few_descriptors),
                scratch_test(a_cached_file_is_read_once),
                scratch_test(the_cache_sees_every_write),
                scratch_test(a_failed_allocation_never_changes_the_digest),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
