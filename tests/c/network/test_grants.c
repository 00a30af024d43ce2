/* What grants allow, decided without any connection. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "../shortage.h"
#include "network/network.h"

#undef fail
#include <cmocka.h>

#define scoped_arena scoped(arena_release)

/* Whether `target` may be reached if it resolves to `resolved`. */
static bool allows(const char *first, const char *second, const char *target, const char *resolved)
{
        struct network_options options = { .hosts = { (const char *[]){ first, second }, second ? 2 : 1,
                                                      2 } };
        scoped_arena struct arena arena = { 0 };
        struct network network;
        struct endpoint endpoint;
        struct in6_addr address;

        assert_int_equal(network_resolve(&arena, &options, &network, NULL), 0);
        assert_true(endpoint_parse(bytes_of(target), &endpoint));
        assert_true(host_address(resolved, &address));
        return grants_allow_name(&network.hosts, &endpoint) &&
               grants_allow_address(&network.hosts, &endpoint, &address);
}

static bool allows_name(const char *grant, const char *target)
{
        return allows(grant, NULL, target, "192.0.2.1");
}

static void names_match_on_whole_labels_and_ports(void **state)
{
        (void)state;
        assert_true(allows_name("Example.ORG.", "example.org:80"));
        assert_true(allows_name("example.org", "EXAMPLE.org.:443"));
        assert_true(allows_name("*.example.org:8443", "a.b.example.org:8443"));
        assert_true(allows_name("192.0.2.1", "0xc0.0.513:80"));
        assert_true(allows_name("[2001:DB8:0::1]", "[2001:db8::1]:443"));
        assert_false(allows_name("example.org", "example.org:22"));
        assert_false(allows_name("example.org:22", "example.org:443"));
        assert_false(allows_name("example.org", "a.example.org:443"));
        assert_false(allows_name("*.example.org", "example.org:443"));
        assert_false(allows_name("*.example.org", "badexample.org:443"));
        assert_false(allows_name("*.example.org", "a.example.org.test:443"));
}

static void a_private_address_needs_its_own_grant(void **state)
{
        static const char *const private[] = {
                "0.0.0.0",
                "10.1.2.3",
                "100.64.0.1",
                "127.9.9.9",
                "169.254.7.7",
                "172.31.255.255",
                "192.168.0.1",
                "[::]",
                "[::1]",
                "[fe80::1]",
                "[fd00::1]",
                "[::ffff:10.0.0.1]",
                "[64:ff9b::a00:1]",
                "[2002:7f00:1::]",
        };

        (void)state;
        for (size_t i = 0; i < COUNT(private); i++) {
                assert_false(allows("*.example.org", "b.example.org", "a.example.org:443", private[i]));
                assert_false(allows("*.example.org", "a.example.org:22", "a.example.org:443", private[i]));
                assert_true(allows("*.example.org", "a.example.org", "a.example.org:443", private[i]));
                assert_true(allows("*.example.org", private[i], "a.example.org:443", private[i]));
        }
        assert_true(allows("*.example.org", NULL, "a.example.org:443", "172.32.0.0"));
        assert_true(allows("*.example.org", NULL, "a.example.org:443", "[2001:db8::1]"));
}

static void paths_have_one_spelling(void **state)
{
        static struct {
                char path[24];
                const char *normal;
        } cases[] = {
                { "/", "/" },
                { "/../a//b/./", "/a/b/" },
                { "/a/b/..", "/a/" },
                { "/a/%2E%2e/%62", "/b" },
                { "/@a%2fb", "/@a%2Fb" },
                { "/a...b", "/a...b" },
                { "a", NULL },
                { "/%", NULL },
                { "/%00", NULL },
                { "/a\\b", NULL },
                { "/a/..;/b", NULL },
                { "/a%5c..", NULL },
                { "/%252e%252e/", NULL },
        };

        (void)state;
        for (size_t i = 0; i < COUNT(cases); i++) {
                assert_int_equal(path_normalise(cases[i].path), cases[i].normal != NULL);
                if (cases[i].normal)
                        assert_string_equal(cases[i].path, cases[i].normal);
        }
}

static void a_star_spans_segments_only_at_the_end(void **state)
{
        struct relay relay = { .base = "/v1",
                               .routes = { (const char *[]){ "GET /a/*", "POST /b/*/c" }, 2, 2 } };

        (void)state;
        assert_non_null(relay_find_route(&relay, "GET", "/v1/a/x/y%2Fz"));
        assert_non_null(relay_find_route(&relay, "POST", "/v1/b/x/c"));
        assert_null(relay_find_route(&relay, "POST", "/v1/b/x/y/c"));
        assert_null(relay_find_route(&relay, "POST", "/v1/b/x%2Fy/c"));
        assert_null(relay_find_route(&relay, "GE", "/v1/a/x"));
        assert_null(relay_find_route(&relay, "GET", "/a/x"));
}

static void own_ports_avoid_granted_ones_and_memory_may_run_out(void **state)
{
        struct network_options options = {
                .ports = { (const char *[]){ "29180" }, 1, 1 },
                .relays = { (const char *[]){ "openai" }, 1, 1 },
        };
        scoped_arena struct arena arena = { 0 };
        struct network network;
        cloche_error error;

        (void)state;
        allocations_left = 0;
        assert_int_equal(network_resolve(&arena, &options, &network, &error), -1);
        assert_int_equal(error.number, ENOMEM);
        arena_release(&arena);
        assert_int_equal(network_resolve(&arena, &options, &network, &error), 0);
        assert_string_equal(network.variables.items[1].value, "http://127.0.0.1:29181/v1");
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(names_match_on_whole_labels_and_ports),
                cmocka_unit_test(a_private_address_needs_its_own_grant),
                cmocka_unit_test(paths_have_one_spelling),
                cmocka_unit_test(a_star_spans_segments_only_at_the_end),
                cmocka_unit_test(own_ports_avoid_granted_ones_and_memory_may_run_out),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
