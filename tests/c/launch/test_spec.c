/* Copying and reusing a spec. It reads the table of settings, so that a new row is tested too. */
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>

#include "base/file.h"
#include "base/path.h"
#include "base/places.h"
#include "base/tree.h"
#include "spec/settings.h"

#undef fail
#include "fixture.h"

static void parse(struct fixture *fixture, const char *json)
{
        assert_succeeds(fixture, cloche_spec_parse(fixture->spec, json, strlen(json), "/", &fixture->error));
}

static char *plan_of(const cloche_spec *spec)
{
        cloche_error error;
        char *json = NULL;

        if (cloche_plan(spec, &json, &error) < 0)
                fail_msg("%s", error.message);
        return json;
}

static cloche_spec *with_every_setting(void)
{
        static const char *const values[] = { NULL,   "1",     "A",         "A=b",
                                              "/a/*", "/a:/b", "anthropic", "{worker}/a=b" };
        cloche_spec *spec = cloche_spec_new();

        assert_int_equal(cloche_spec_parse(spec, "{\"program\": \"a\", \"args\": [\"b\"]}", 31, "/", NULL),
                         0);
        for (const struct setting *row = settings; row->name; row++)
                for (size_t i = 0;
                     i < COUNT(values) && row->shape != SHAPE_NONE && !same(row->name, "no-exec"); i++)
                        cloche_spec_set(spec, row->name, values[i], NULL);
        return spec;
}

/* The words in which two specs of the same settings differ are their pointers. */
static void a_copy_shares_no_pointer(void **state)
{
        cloche_spec *spec = with_every_setting(), *twin = with_every_setting(),
                    *copy = cloche_spec_copy(spec);
        size_t pointers = 0;

        (void)state;
        for (size_t at = 0; at < sizeof *spec; at += sizeof(void *)) {
                if (!memcmp((char *)spec + at, (char *)twin + at, sizeof(void *)))
                        continue;
                pointers++;
                if (!memcmp((char *)spec + at, (char *)copy + at, sizeof(void *)))
                        fail_msg("src/spec/copy.c must copy the field at offset %zu", at);
        }
        assert_true(pointers > 20);
        cloche_spec_free(spec);
        cloche_spec_free(twin);
        cloche_spec_free(copy);
}

static void a_copy_outlives_its_original_and_changes_alone(void **state)
{
        struct fixture *fixture = *state;

        parse(fixture,
              "{\"program\": \"echo\", \"args\": [\"a\"], \"env\": {\"A\": \"b\"}, \"read\": \"/etc\","
              "\"mask\": \"/etc/host*\", \"volume\": \"/etc:/data:ro\"}");
        scoped_free char *before = plan_of(fixture->spec);
        cloche_spec *original = fixture->spec;
        scoped(cloche_spec_free_pointer) cloche_spec *copy = cloche_spec_copy(original);

        fixture->spec = cloche_spec_copy(original);
        cloche_spec_free(original);
        set(fixture, "env", "A=c");
        set_script(fixture, "true");

        scoped_free char *after_change = plan_of(copy), *changed = plan_of(fixture->spec);
        assert_string_equal(after_change, before);
        assert_string_not_equal(changed, before);
}

static void set_round(struct fixture *fixture, int round)
{
        char text[64];

        snprintf(text, sizeof text, "ROUND=%d", round);
        set(fixture, "env", text);
        set(fixture, "secret", "TOKEN");
        set(fixture, "workdir", "/tmp");
        set(fixture, "timeout", "1m");
        assert_int_equal(cloche_spec_set(fixture->spec, "user", "refused", NULL), -1);
        parse(fixture,
              "{\"program\": \"sh\", \"args\": [\"a\"], \"env\": {\"B\": \"c\"}, \"workspace\": \"/usr\"}");
        set_script(fixture, text);
        assert_int_equal(cloche_spec_connect(fixture->spec, CLOCHE_STDERR, STDERR_FILENO, NULL), 0);
}

static size_t heap_size(void)
{
        struct mallinfo2 heap = mallinfo2();

        return heap.uordblks + heap.hblkhd;
}

static void a_reused_spec_does_not_grow_and_means_the_same(void **state)
{
        struct fixture *fixture = *state, fresh = { .spec = cloche_spec_new() };
        size_t before = heap_size();

        set(fixture, "env", "KEPT=first");
        set(&fresh, "env", "KEPT=first");
        for (int round = 0; round <= 100000; round++)
                set_round(fixture, round);
        assert_true(heap_size() < before + (size_t)256 * 1024);
        set_round(&fresh, 100000);

        scoped_free char *reused = plan_of(fixture->spec), *expected = plan_of(fresh.spec);
        assert_string_equal(reused, expected);
        cloche_spec_free(fresh.spec);
}

static void only_allowed_settings_pass(void **state)
{
        static const char *const allowed[] = { "env", "timeout", NULL };
        static const struct {
                const char *launch, *message;
        } cases[] = {
                { "{\"write\": \"/tmp\"}", "exec does not take --write" },
                { "{\"profile\": \"governed\"}", "exec does not take --profile" },
                { "{\"relay\": {}}", "exec does not take --relay" },
                { "{\"exec\": {}}", "exec does not take --no-exec" },
                { "{\"tty\": false}", "exec does not take --no-tty" },
        };
        struct fixture *fixture = *state;

        set(fixture, "env", "A=b");
        assert_int_equal(cloche_spec_set(fixture->spec, "memory", "refused", NULL), -1);
        assert_succeeds(fixture, spec_allow_only(fixture->spec, allowed, "exec", &fixture->error));
        for (size_t i = 0; i < COUNT(cases); i++) {
                struct fixture wider = { .spec = cloche_spec_copy(fixture->spec) };

                parse(&wider, cases[i].launch);
                assert_int_equal(spec_allow_only(wider.spec, allowed, "exec", &wider.error), -1);
                assert_string_equal(wider.error.message, cases[i].message);
                cloche_spec_free(wider.spec);
        }
}

static void a_preset_applies_at_once_and_is_listed(void **state)
{
        struct fixture *fixture = *state;
        char config[] = "/tmp/test-XXXXXX", *json = NULL;
        scoped(arena_release) struct arena arena = { 0 };

        assert_int_equal(setenv("XDG_CONFIG_HOME", mkdtemp(config), true), 0);
        const char *folder = place_for_presets(&arena);
        assert_int_equal(make_private_directories(&arena, folder), 0);
        assert_succeeds(fixture,
                        write_file_atomically(AT_FDCWD, path_join(&arena, folder, "mine.json"),
                                              bytes_of("{\"inherit\": \"umask\"}"), &fixture->error));
        set(fixture, "preset", "mine");
        assert_true(cloche_spec_has(fixture->spec, "inherit"));
        assert_succeeds(fixture, cloche_preset_list(&json, &fixture->error));
        assert_non_null(strstr(json, "\"name\": \"mine\""));
        free(json);
        assert_int_equal(remove_tree(AT_FDCWD, config), 0);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(a_copy_shares_no_pointer),
                launch_test(a_copy_outlives_its_original_and_changes_alone),
                launch_test(a_reused_spec_does_not_grow_and_means_the_same),
                launch_test(only_allowed_settings_pass),
                launch_test(a_preset_applies_at_once_and_is_listed),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
