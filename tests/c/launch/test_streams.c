/* Input from memory, callbacks, and readers that stall, through cloche.h. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

#include "fixture.h"

enum {
        FLOOD_SIZE = 3000000,
};

static int append(void *file, const void *data, size_t size)
{
        return fwrite(data, 1, size, file) == size ? 0 : -1;
}

static void append_line(void *file, const char *line)
{
        fprintf(file, "%s\n", line);
}

static int refuse(void *number, const void *data, size_t size)
{
        (void)data, (void)size;
        errno = *(int *)number;
        return -1;
}

static void send_to(struct fixture *fixture, cloche_stream stream, cloche_sink sink, void *context)
{
        assert_succeeds(fixture,
                        cloche_spec_on_output(fixture->spec, stream, sink, context, &fixture->error));
}

static void feeds_a_copy_of_any_bytes_to_each_launch(void **state)
{
        struct fixture *fixture = *state;
        static char data[FLOOD_SIZE];

        for (size_t i = 0; i < sizeof data; i++)
                data[i] = (char)(i % 251);
        assert_succeeds(fixture, cloche_spec_feed(fixture->spec, data, sizeof data, &fixture->error));
        data[0] = 1;
        set(fixture, "log-limit", "4M");
        assert_int_equal(run(fixture, "true")->status, 0);

        const cloche_result *result = run(fixture, "cat");
        data[0] = 0;
        assert_int_equal(result->out.size, sizeof data);
        assert_memory_equal(result->out.text, data, sizeof data);

        assert_succeeds(fixture, cloche_spec_feed(fixture->spec, NULL, 0, &fixture->error));
        assert_string_equal(run(fixture, "wc -c")->out.text, "0\n");
}

static void gives_both_streams_to_one_callback_redacted_and_in_order(void **state)
{
        struct fixture *fixture = *state;
        char text[100] = "";
        FILE *file = fmemopen(text, sizeof text, "w");

        give_secret(fixture, "TOKEN", "open-sesame-42");
        send_to(fixture, CLOCHE_STDOUT, append, file);
        send_to(fixture, CLOCHE_STDERR, append, file);
        assert_int_equal(run(fixture, "echo 1; echo $TOKEN >&2; echo 3")->out.size, 0);
        fclose(file);
        assert_string_equal(text, "1\n[REDACTED]\n3\n");
        assert_int_equal(cloche_spec_on_output(fixture->spec, CLOCHE_STDIN, append, NULL, NULL), -1);
}

static void treats_a_failing_callback_as_a_failing_descriptor(void **state)
{
        struct fixture *fixture = *state;
        int number = EPIPE;

        send_to(fixture, CLOCHE_STDOUT, refuse, &number);
        assert_int_equal(run(fixture, "exec yes")->signal, SIGPIPE);

        number = ENOSPC;
        start(fixture, "echo lost; sleep 300");
        assert_int_equal(cloche_wait(fixture->worker, &fixture->error), -1);
        assert_int_equal(fixture->error.number, ENOSPC);
}

static void gives_notices_to_their_own_callback(void **state)
{
        struct fixture *fixture = *state;
        char notices[1000] = "", errors[100] = "";
        FILE *notice_file = fmemopen(notices, sizeof notices, "w"),
             *error_file = fmemopen(errors, sizeof errors, "w");

        set(fixture, "allow-host", "allowed.invalid");
        cloche_spec_on_notice(fixture->spec, append_line, notice_file);
        send_to(fixture, CLOCHE_STDERR, append, error_file);
        run(fixture, "echo own >&2; curl -s http://refused.invalid/");
        fclose(notice_file);
        fclose(error_file);
        assert_non_null(strstr(notices, "refused.invalid"));
        assert_string_equal(errors, "own\n");
}

/* One thread both polls and reads, so a write that waited for the reader would never return. */
static void outlast_a_stall(struct fixture *fixture)
{
        const int reader = fixture->pipe[0], writer = fixture->pipe[1], flags = fcntl(writer, F_GETFL);
        struct pollfd events[] = { { .events = POLLIN }, { reader, POLLIN, 0 } };
        size_t total = 0;
        char data[5000];

        assert_succeeds(fixture, cloche_spec_connect(fixture->spec, CLOCHE_STDOUT, writer, &fixture->error));
        start(fixture, "yes abcdefghi | head -c 3000000");
        events[0].fd = cloche_worker_fd(fixture->worker);
        while (!poll(&events[1], 1, 0) || poll(events, 1, 100))
                assert_int_equal(cloche_poll(fixture->worker, 1, &fixture->error), 0);
        assert_int_equal(fcntl(writer, F_GETFL), flags);

        while (total < FLOOD_SIZE && poll(events, 2, -1) > 0) {
                ssize_t size = events[1].revents ? read(reader, data, sizeof data) : 0;

                for (ssize_t i = 0; i < size; i++, total++)
                        if (data[i] != "abcdefghi\n"[total % 10])
                                fail_msg("byte %zu is wrong", total);
                assert_succeeds(fixture, cloche_poll(fixture->worker, 0, &fixture->error));
        }
        assert_int_equal(finish(fixture)->out.counts.retained_bytes, FLOOD_SIZE);
}

static void never_waits_for_a_pipe(void **state)
{
        struct fixture *fixture = *state;

        assert_int_equal(pipe(fixture->pipe), 0);
        outlast_a_stall(fixture);
        give_secret(fixture, "TOKEN", "open-sesame-42");
        outlast_a_stall(fixture);

        /* The worker is not freed yet, and must hold no copy of the pipe. */
        dup2(fixture->pipe[0], fixture->pipe[1]);
        assert_int_equal(poll(&(struct pollfd){ .fd = fixture->pipe[0] }, 1, 0), 1);
}

static void never_waits_for_a_socket_that_is_the_input_too(void **state)
{
        struct fixture *fixture = *state;

        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fixture->pipe), 0);
        assert_succeeds(fixture,
                        cloche_spec_connect(fixture->spec, CLOCHE_STDIN, fixture->pipe[1], &fixture->error));
        outlast_a_stall(fixture);
}

static void open_raw_terminal(struct fixture *fixture)
{
        struct termios modes = { 0 };

        cfmakeraw(&modes);
        assert_int_equal(openpty(&fixture->pipe[0], &fixture->pipe[1], NULL, &modes, NULL), 0);
}

static void never_waits_for_a_terminal(void **state)
{
        open_raw_terminal(*state);
        outlast_a_stall(*state);
}

static void ends_only_when_all_is_delivered_and_can_be_freed_before(void **state)
{
        struct fixture *fixture = *state;

        open_raw_terminal(fixture);
        assert_int_equal(tcflow(fixture->pipe[1], TCOOFF), 0);
        assert_succeeds(fixture,
                        cloche_spec_connect(fixture->spec, CLOCHE_STDOUT, fixture->pipe[1], &fixture->error));
        start(fixture, "echo last");
        while (cloche_signal(fixture->worker, 0))
                assert_int_equal(cloche_poll(fixture->worker, 10, &fixture->error), 0);
        assert_int_equal(cloche_poll(fixture->worker, 50, &fixture->error), 0);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                launch_test(feeds_a_copy_of_any_bytes_to_each_launch),
                launch_test(gives_both_streams_to_one_callback_redacted_and_in_order),
                launch_test(treats_a_failing_callback_as_a_failing_descriptor),
                launch_test(gives_notices_to_their_own_callback),
                launch_test(never_waits_for_a_pipe),
                launch_test(never_waits_for_a_socket_that_is_the_input_too),
                launch_test(never_waits_for_a_terminal),
                launch_test(ends_only_when_all_is_delivered_and_can_be_freed_before),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
