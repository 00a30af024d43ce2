/* The network of a lasting sandbox, whose handle nobody polls. */
#include <arpa/inet.h>
#include <stdio.h>

#include "../launch/fixture.h"

static void execute(struct fixture *fixture, cloche_sandbox *sandbox, const char *script)
{
        cloche_spec *command = cloche_spec_new();

        assert_succeeds(fixture, cloche_spec_command(command, (const char *[]){ "sh", "-c", script, NULL },
                                                     &fixture->error));
        cloche_worker_free(fixture->worker);
        fixture->worker = NULL;
        assert_succeeds(fixture, cloche_sandbox_exec(sandbox, command, &fixture->worker, &fixture->error));
        cloche_spec_free(command);
        assert_int_equal(finish(fixture)->status, 0);
}

static struct sockaddr_in find_free_port(void)
{
        struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
        int probe = socket(AF_INET, SOCK_STREAM, 0);

        assert_int_equal(bind(probe, (struct sockaddr *)&address, sizeof address), 0);
        assert_int_equal(getsockname(probe, (struct sockaddr *)&address, &(socklen_t){ sizeof address }), 0);
        close(probe);
        return address;
}

static void grants_serve_each_command_and_unread_notices_stop_nothing(void **state)
{
        struct fixture *fixture = *state;
        struct sockaddr_in address = find_free_port();
        cloche_sandbox *sandbox;
        char ports[16], answer[sizeof "HTTP/1.0 200"] = "";

        snprintf(ports, sizeof ports, "%u:8000", ntohs(address.sin_port));
        set(fixture, "publish", ports);
        set(fixture, "inject", "KEY@api.example.org");
        give_secret(fixture, "KEY", "a-made-up-value");
        assert_succeeds(fixture,
                        cloche_sandbox_start(fixture->spec, fixture->secrets, &sandbox, &fixture->error));

        execute(fixture, sandbox, "! getent ahostsv4 $(seq -f \"%g.$(seq -s. 50).test\" 300)");
        execute(fixture, sandbox, "getent hosts api.example.org && grep -q BEGIN $NODE_EXTRA_CA_CERTS");
        execute(fixture, sandbox,
                "python3 -m http.server 8000 >/dev/null 2>&1 & until curl -s localhost:8000; do sleep .01; "
                "done");

        int client = socket(AF_INET, SOCK_STREAM, 0);
        assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof address), 0);
        dprintf(client, "GET / HTTP/1.0\r\n\r\n");
        recv(client, answer, sizeof answer - 1, MSG_WAITALL);
        assert_string_equal(answer, "HTTP/1.0 200");
        close(client);
        cloche_worker_free(fixture->worker);
        fixture->worker = NULL;
        cloche_sandbox_free(sandbox);
}

int main(void)
{
        const struct CMUnitTest tests[] = { launch_test(
                grants_serve_each_command_and_unread_notices_stop_nothing) };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
