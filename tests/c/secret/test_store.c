#include <sys/resource.h>

#include "../scratch.h"
#include "secret/secrets.h"

#define secrets_test(test) cmocka_unit_test_setup_teardown(test, create, destroy)

static cloche_secrets *secrets;
static cloche_error error;

static int create(void **state)
{
        (void)state;
        secrets = cloche_secrets_new();
        return secrets ? 0 : -1;
}

static int destroy(void **state)
{
        (void)state;
        cloche_secrets_free(secrets);
        return 0;
}

static void assert_refused(const char *name, struct bytes value, const char *cause)
{
        size_t count = cloche_secrets_count(secrets);

        assert_int_equal(cloche_secrets_bind(secrets, name, value.data, value.size, &error), -1);
        assert_contains(error.message, cause);
        assert_null(strstr(error.message, "hush"));
        assert_int_equal(cloche_secrets_count(secrets), count);
}

static void keeps_copies_in_order(void **state)
{
        char value[] = "first\n";

        (void)state;
        assert_int_equal(cloche_secrets_bind(secrets, "B", value, 6, &error), 0);
        assert_int_equal(cloche_secrets_bind(secrets, "A", value, 3, &error), 0);
        value[0] = '?';
        assert_string_equal(cloche_secrets_name(secrets, 0), "B");
        assert_string_equal(cloche_secrets_name(secrets, 1), "A");
        assert_null(cloche_secrets_name(secrets, 2));
        assert_string_equal(secrets_find(secrets, "B")->value.data, "first\n");
        assert_string_equal(secrets_find(secrets, "A")->value.data, "fir");
        assert_null(secrets_find(secrets, "a"));
}

static void null_means_none(void **state)
{
        (void)state;
        assert_int_equal(cloche_secrets_count(NULL), 0);
        assert_null(cloche_secrets_name(NULL, 0));
        assert_null(secrets_find(NULL, "A"));
        cloche_secrets_free(NULL);
}

static void refuses_without_quoting(void **state)
{
        (void)state;
        assert_int_equal(cloche_secrets_bind(secrets, "A", "hush", 4, &error), 0);
        assert_refused("A", LITERAL("hush"), "A is bound twice");
        assert_refused("B", (struct bytes){ 0 }, "secret B: the value is empty");
        assert_refused("B", LITERAL("hush\0"), "NUL");
        assert_refused("hush-hush", LITERAL("hush"), "must match");
        assert_refused("", LITERAL("hush"), "must match");
        assert_refused("CLOCHE_PROTOCOL_READ_FD", LITERAL("hush"), "reserved");
}

static void holds_10000_secrets(void **state)
{
        char name[16];

        (void)state;
        for (int i = 0; i < 10000; i++) {
                snprintf(name, sizeof name, "S%d", i);
                assert_int_equal(cloche_secrets_bind(secrets, name, name, strlen(name), &error), 0);
        }
        assert_refused("MORE", LITERAL("hush"), "limit of 10,000");
        for (int i = 0; i < 10000; i++) {
                snprintf(name, sizeof name, "S%d", i);
                assert_string_equal(secrets_find(secrets, name)->value.data, name);
        }
}

static void holds_16_mib_even_where_nothing_can_be_locked(void **state)
{
        static char value[MIB + 1];
        struct rlimit before;

        (void)state;
        getrlimit(RLIMIT_MEMLOCK, &before);
        assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 0, before.rlim_max }), 0);
        memset(value, 'v', sizeof value);
        assert_refused("LARGE", (struct bytes){ value, MIB + 1 }, "limit of 1 MiB");
        for (char name[] = "A"; name[0] < 'A' + 16; name[0]++)
                assert_int_equal(cloche_secrets_bind(secrets, name, value, MIB, &error), 0);
        assert_refused("MORE", LITERAL("v"), "limit of 16 MiB");
        for (size_t i = 0; i < 16; i++)
                assert_int_equal(strlen(secrets_at(secrets, i)->value.data), MIB);
        setrlimit(RLIMIT_MEMLOCK, &before);
}

/* The VmFlags line of the mapping that holds `address`, or an empty one. */
static const char *mapping_flags(const void *address, char line[BUFSIZ])
{
        FILE *mappings = fopen("/proc/self/smaps", "re");
        bool inside = false, found = false;

        assert_non_null(mappings);
        while (!found && fgets(line, BUFSIZ, mappings)) {
                char *rest;
                uintptr_t start = strtoul(line, &rest, 16);

                if (*rest == '-')
                        inside = (uintptr_t)address >= start &&
                                 (uintptr_t)address < strtoul(rest + 1, NULL, 16);
                found = inside && after(line, "VmFlags:");
        }
        fclose(mappings);
        return found ? line : "";
}

static void values_stay_out_of_core_dumps_and_swap(void **state)
{
        char line[BUFSIZ];

        (void)state;
        assert_int_equal(cloche_secrets_bind(secrets, "A", "hush", 4, &error), 0);

        const char *value = secrets_find(secrets, "A")->value.data;
        assert_contains(mapping_flags(value, line), " dd");
        assert_contains(mapping_flags(value, line), " lo");
        cloche_secrets_free(take(secrets));
        assert_null(strstr(mapping_flags(value, line), " lo"));
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                secrets_test(keeps_copies_in_order),
                cmocka_unit_test(null_means_none),
                secrets_test(refuses_without_quoting),
                secrets_test(holds_10000_secrets),
                secrets_test(holds_16_mib_even_where_nothing_can_be_locked),
                secrets_test(values_stay_out_of_core_dumps_and_swap),
        };

        /* Root may lock any amount. */
        return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
