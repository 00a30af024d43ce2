/* A plan stands alone, and its rules say what a worker may do. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "launch/prepare.h"
#include "plan/identity.h"
#include "plan/view/mount.h"

#undef fail
#include "fixture.h"

static struct arena arena;
static const char *folder;

static const char *within(const char *name)
{
        return path_join(&arena, folder, name);
}

static int make_folder(void **state)
{
        char name[] = "/tmp/cloche-plan-XXXXXX";

        (void)state;
        if (!mkdtemp(name))
                return -1;
        folder = path_canonical(&arena, name);
        return mkdir(within("docs"), 0700) | mkdir(within("deep"), 0700) |
               write_file_atomically(AT_FDCWD, within("deep/key"), bytes_of("key\n"), NULL) |
               write_file_atomically(AT_FDCWD, within("keys.env"), bytes_of("TOKEN=0123456789abc\n"), NULL);
}

static int remove_folder(void **state)
{
        int result = remove_tree(AT_FDCWD, folder);

        (void)state;
        arena_release(&arena);
        return result;
}

static void make_plan(struct fixture *fixture, struct plan *plan)
{
        scoped_image struct held_image image = { 0 };

        set_script(fixture, "true");
        set(fixture, "workspace", folder);
        set(fixture, "read", within("docs"));
        set(fixture, "mask", within("deep/key"));
        assert_succeeds(fixture, prepare_plan(fixture->spec, NULL, &image, plan, &fixture->error));
}

/* Freeing a spec wipes its memory, so whatever the plan only borrowed would change. */
static void a_plan_outlives_its_spec(void **state)
{
        struct fixture *fixture = *state;
        scoped_plan struct plan plan = { 0 };
        scoped_json json_t *before = NULL, *later = NULL;

        set(fixture, "env", "A=b");
        set(fixture, "tool", "/bin/ls");
        set(fixture, "write", within("deep"));
        set(fixture, "input", within("docs"));
        set(fixture, "tmpfs", "/scratch");
        set(fixture, "volume", arena_format(&arena, "%s:/data:ro", within("docs")));
        set(fixture, "allow-host", "example.invalid");
        make_plan(fixture, &plan);
        assert_succeeds(fixture, plan_describe(&plan, NULL, &before, &fixture->error));
        cloche_spec_free(take(fixture->spec));

        assert_succeeds(fixture, plan_describe(&plan, NULL, &later, &fixture->error));
        assert_true(json_equal(before, later));
        assert_string_equal(plan.network.options.hosts.items[0], "example.invalid");
        assert_string_equal(access_holder(&plan.access, "/data/a")->target, "/data");
        assert_string_equal(access_holder(&plan.access, "/scratch/a")->target, "/scratch");
}

static void rules_say_who_may_do_what(void **state)
{
        scoped_plan struct plan plan = { 0 };

        make_plan(*state, &plan);
        assert_true(access_lets_write(&plan.access, within("deep/new")));
        assert_true(access_shows(&plan.access, within("docs/page")));
        assert_false(access_lets_write(&plan.access, within("docs/page")));
        assert_int_equal(access_holder(&plan.access, within("deep/key"))->kind, RULE_HIDE);
        assert_null(access_holder(&plan.access, "/root"));
}

static void only_mounts_need_pins(void **state)
{
        scoped_plan struct plan plan = { 0 };
        size_t pins = 0;

        make_plan(*state, &plan);
        mount_list mounts = mounts_for(&plan.access, &arena);
        list_each (mount, &mounts)
                pins += mount->kind == MOUNT_PIN && same(mount->source, within("deep"));
        assert_int_equal(pins, 1);
        assert_int_equal(access_holder(&plan.access, PIN_DIRECTORY "/1")->kind, RULE_PROC);
        assert_string_equal(access_holder(&plan.access, within("deep"))->target, folder);
}

static void a_declared_secrets_file_is_masked(void **state)
{
        struct fixture *fixture = *state;
        cloche_spec *spec = fixture->spec;
        cloche_error *error = &fixture->error;
        scoped_plan struct plan plan = { 0 };
        const cloche_argument file = { "secrets-file", within("keys.env") };

        assert_int_equal(cloche_spec_configure(spec, &(cloche_argument){ "secret", NULL }, 1, NULL, error),
                         -1);
        assert_false(cloche_spec_has(spec, "secret"));
        assert_succeeds(fixture, cloche_spec_configure(spec, &file, 1, NULL, error));
        assert_true(cloche_spec_has(spec, "secret"));
        make_plan(fixture, &plan);
        assert_int_equal(plan_variable(&plan, "TOKEN")->kind, VARIABLE_SECRET);
        assert_true(list_has(&plan.secret_files, within("keys.env")));
        assert_int_equal(access_holder(&plan.access, within("keys.env"))->kind, RULE_HIDE);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                launch_test(a_plan_outlives_its_spec),
                launch_test(rules_say_who_may_do_what),
                launch_test(only_mounts_need_pins),
                launch_test(a_declared_secrets_file_is_masked),
        };

        return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
