#include <limits.h>

#include "../scratch.h"
#include "../shortage.h"
#include "secret/secrets.h"

#define scoped_secrets scoped(cloche_secrets_free_pointer)

static cloche_error error;

/* `file` is relative, or NULL. */
static void assert_secret(const struct secret *secret, const char *value, const char *file)
{
        char path[PATH_MAX];

        assert_non_null(secret);
        assert_string_equal(secret->value.data, value);
        assert_string_equal(secret->file ? secret->file : "none", file ? realpath(file, path) : "none");
}

static void assert_binds(const char *binding, const char *value, const char *file)
{
        scoped_secrets cloche_secrets *secrets = cloche_secrets_new();

        if (cloche_secrets_read(secrets, binding, &error) < 0)
                fail_msg("%s gave %s", binding, error.message);
        assert_secret(secrets_find(secrets, "A"), value, file);
}

static void assert_refused(const char *binding, const char *cause)
{
        scoped_secrets cloche_secrets *secrets = cloche_secrets_new();

        assert_int_equal(cloche_secrets_read(secrets, binding, &error), -1);
        assert_contains(error.message, cause);
        assert_null(strcasestr(error.message, "hush"));
        assert_int_equal(cloche_secrets_count(secrets), 0);
}

static void reads_variables_as_they_are(void **state)
{
        (void)state;
        setenv("A", "own\n", 1);
        setenv("OTHER", "other", 1);
        setenv("EMPTY", "", 1);
        unsetenv("UNSET");
        assert_binds("A", "own\n", NULL);
        assert_binds("A=env:OTHER", "other", NULL);
        assert_refused("EMPTY", "secret EMPTY: the value is empty");
        assert_refused("A=env:UNSET", "secret A: the variable UNSET is not set");
}

static void only_a_one_line_file_loses_its_line_ending(void **state)
{
        static const char *const cases[][2] = {
                { "token", "token" },           { "token\n", "token" },     { "token\r\n", "token" },
                { "\ufefftoken\r\n", "token" }, { " token \n", " token " }, { "a\nb\n", "a\nb\n" },
                { "a\r\nb\r\n", "a\r\nb\r\n" }, { "a\n\n", "a" },           { "a\nb\n\n", "a\nb\n\n" },
        };

        (void)state;
        for (size_t i = 0; i < COUNT(cases); i++) {
                put_file("token", cases[i][0]);
                assert_binds("A=file:token", cases[i][1], "token");
        }
}

static void refuses_unusable_files(void **state)
{
        (void)state;
        put_file("blank", "\r\n");
        put_bytes("binary", LITERAL("hush\0hush"));
        put_bytes("wide", LITERAL("\xff\xfeh\0u\0s\0h\0"));
        assert_refused("A=file:blank", "empty");
        assert_refused("A=file:binary", "NUL");
        assert_refused("A=file:wide", "UTF-16");
        assert_refused("A=file:missing", "secret A: cannot read missing: No such file");
        assert_refused("A=file:.", "Is a directory");
        assert_refused("A=file:/dev/zero", "limit of 1 MiB");
}

static void the_size_limit_applies_to_the_value_and_not_its_file(void **state)
{
        static char value[MIB + 1];
        scoped_buffer struct buffer saved = { 0 };

        (void)state;
        memset(value, 'v', MIB);
        buffer_format(&saved, "\ufeff%s\r\n", value);
        put_bytes("token", buffer_bytes(&saved));
        assert_binds("A=file:token", value, "token");
}

static void assert_binds_descriptor(int fd, const char *file)
{
        char binding[32];

        snprintf(binding, sizeof binding, "A=fd:%d", fd);
        assert_binds(binding, "token", file);
        assert_int_equal(close(fd), 0);
        assert_refused(binding, "Bad file descriptor");
}

static void knows_the_file_behind_a_link_or_descriptor(void **state)
{
        int ends[2];

        (void)state;
        put_file("token", "token\n");
        assert_int_equal(symlink("token", "link"), 0);
        assert_binds("A=file:link", "token", "token");
        assert_binds_descriptor(open("link", O_RDONLY | O_CLOEXEC), "token");

        int deleted = open("token", O_RDONLY | O_CLOEXEC);
        assert_int_equal(unlink("token"), 0);
        assert_binds_descriptor(deleted, NULL);

        assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
        assert_int_equal(write_all(ends[1], "token\r\n", 7), 0);
        close(ends[1]);
        assert_binds_descriptor(ends[0], NULL);
}

static void quotes_nothing_that_may_be_a_value(void **state)
{
        static const char *const sources[] = {
                "A=hush",  "A=",    "hush==",    "A=env:",  "A=env:hush-hush",
                "A=file:", "A=fd:", "A=fd:hush", "A=fd:-1", "A=fd:4294967296",
        };
        struct bytes name;

        (void)state;
        for (size_t i = 0; i < COUNT(sources); i++) {
                assert_refused(sources[i], "must be env:VAR, file:PATH or fd:N");
                assert_int_equal(secret_binding_name(sources[i], &name, &error), -1);
        }
        assert_refused("hush-hush", "must match");
        assert_refused("ghp_hush0123456789abcdef", "not set");
        assert_refused("A=env:AKIAHUSH0123456789AB", "not set");
        assert_int_equal(secret_binding_name("AB=file:missing", &name, &error), 0);
        assert_int_equal(name.size, 2);
}

static void loads_an_env_file_whole_or_not_at_all(void **state)
{
        scoped_secrets cloche_secrets *secrets = cloche_secrets_new();

        (void)state;
        put_file("first", "A=token\r\nB='1\r\n2'\r\n");
        assert_int_equal(cloche_secrets_load(secrets, "first", &error), 0);
        put_file("second", "C=3\nEMPTY=\nhush\n");
        assert_int_equal(cloche_secrets_load(secrets, "second", &error), -1);
        assert_contains(error.message, "second:3: this is not KEY=VALUE");
        put_file("second", "C=3\n\nA=4\n");
        assert_int_equal(cloche_secrets_load(secrets, "second", &error), -1);
        assert_contains(error.message, "second:3: A is bound twice");

        assert_int_equal(cloche_secrets_count(secrets), 2);
        assert_secret(secrets_find(secrets, "A"), "token", "first");
        assert_secret(secrets_find(secrets, "B"), "1\n2", "first");
        assert_null(secrets_find(secrets, "C"));
        assert_int_equal(secrets_plain(secrets)->count, 0);
}

static void survives_each_failed_allocation(void **state)
{
        (void)state;
        put_file("token", "token\n");
        put_file("env", "B=2\nC='3'\n");
        for (long allowed = 0;; allowed++) {
                scoped_secrets cloche_secrets *secrets = cloche_secrets_new();

                allocations_left = allowed;
                bool bound = cloche_secrets_read(secrets, "A=file:token", &error) == 0 &&
                             cloche_secrets_load(secrets, "env", &error) == 0;
                assert_int_equal(bound, atomic_exchange(&allocations_left, -1) >= 0);
                if (bound) {
                        assert_true(allowed > 5);
                        return;
                }
                assert_int_equal(error.number, ENOMEM);
                assert_in_range(cloche_secrets_count(secrets), 0, 1);
        }
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(reads_variables_as_they_are),
                scratch_test(only_a_one_line_file_loses_its_line_ending),
                scratch_test(refuses_unusable_files),
                scratch_test(the_size_limit_applies_to_the_value_and_not_its_file),
                scratch_test(knows_the_file_behind_a_link_or_descriptor),
                cmocka_unit_test(quotes_nothing_that_may_be_a_value),
                scratch_test(loads_an_env_file_whole_or_not_at_all),
                scratch_test(survives_each_failed_allocation),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
