/* A spec, its secrets and its worker, for tests of the public interface. */
#pragma once

#include <cloche.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define launch_test(test) cmocka_unit_test_setup_teardown(test, create_fixture, free_fixture)

#define assert_succeeds(fixture, call) \
        if ((call) < 0)                \
        fail_msg("%s", (fixture)->error.message)

struct fixture {
        cloche_spec *spec;
        cloche_secrets *secrets;
        cloche_worker *worker;
        cloche_error error;
        int pipe[2]; /* zero until a test makes it */
};

static inline int create_fixture(void **state)
{
        struct fixture *fixture = *state = calloc(1, sizeof *fixture);

        fixture->spec = cloche_spec_new();
        fixture->secrets = cloche_secrets_new();
        return 0;
}

static inline int free_fixture(void **state)
{
        struct fixture *fixture = *state;

        cloche_worker_free(fixture->worker);
        cloche_secrets_free(fixture->secrets);
        cloche_spec_free(fixture->spec);
        for (int i = 0; i < 2 && fixture->pipe[i]; i++)
                close(fixture->pipe[i]);
        free(fixture);
        return 0;
}

static inline void set(struct fixture *fixture, const char *option, const char *value)
{
        assert_succeeds(fixture, cloche_spec_set(fixture->spec, option, value, &fixture->error));
}

static inline void give_secret(struct fixture *fixture, const char *name, const char *value)
{
        set(fixture, "secret", name);
        assert_succeeds(fixture,
                        cloche_secrets_bind(fixture->secrets, name, value, strlen(value), &fixture->error));
}

static inline void set_script(struct fixture *fixture, const char *script)
{
        const char *const command[] = { "/bin/sh", "-c", script, NULL };

        assert_succeeds(fixture, cloche_spec_command(fixture->spec, command, &fixture->error));
}

static inline void start(struct fixture *fixture, const char *script)
{
        set_script(fixture, script);
        cloche_worker_free(fixture->worker);
        fixture->worker = NULL;
        assert_succeeds(fixture,
                        cloche_spawn(fixture->spec, fixture->secrets, &fixture->worker, &fixture->error));
}

static inline const cloche_result *finish(struct fixture *fixture)
{
        assert_succeeds(fixture, cloche_wait(fixture->worker, &fixture->error));
        return cloche_worker_result(fixture->worker);
}

static inline const cloche_result *run(struct fixture *fixture, const char *script)
{
        start(fixture, script);
        return finish(fixture);
}
