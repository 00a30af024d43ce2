/* The output half by itself, with a writer that outlasts the worker. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#undef fail /* Cloche has its own */

#include "launch/outputs.h"

#define SECRET_START "open-ses"
#define SECRET_REST "ame-42"

enum {
        FIRST_EVENT = 100,
};

struct pump {
        struct outputs outputs;
        struct matcher *matcher;
        int epoll, writer;
};

static void print(const struct pump *pump, const char *text)
{
        assert_int_equal(write(pump->writer, text, strlen(text)), strlen(text));
}

static void handle_until_delivered(struct pump *pump)
{
        struct epoll_event event;

        while (!outputs_delivered(&pump->outputs)) {
                assert_int_equal(epoll_wait(pump->epoll, &event, 1, 60000), 1);
                assert_int_equal(outputs_handle(&pump->outputs, event.data.u32 - FIRST_EVENT, NULL), 0);
        }
}

static void run_until_the_end(struct pump *pump, bool continues, const char *printed)
{
        const struct output_wishes wishes = { .to = { { .fd = -1 }, { .fd = -1 } }, .continues = continues };
        const struct bytes secret = bytes_of(SECRET_START SECRET_REST);
        int ends[2];

        assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
        assert_int_equal(matcher_create(&secret, 1, &pump->matcher, NULL), 0);
        pump->epoll = epoll_create1(0);
        pump->writer = ends[1];
        outputs_init(&pump->outputs, &wishes);
        pump->outputs.each[0].source = ends[0];
        assert_int_equal(outputs_start(&pump->outputs, pump->matcher,
                                       (struct events){ pump->epoll, FIRST_EVENT }, NULL),
                         0);
        print(pump, printed);
        assert_int_equal(outputs_end(&pump->outputs, NULL), 0);
        handle_until_delivered(pump);
}

static void pump_release(struct pump *pump)
{
        outputs_release(&pump->outputs);
        matcher_free(pump->matcher);
        close_fd(&pump->writer);
        close_fd(&pump->epoll);
}

static void hands_over_a_source_that_still_has_a_writer(void **state)
{
        scoped(pump_release) struct pump pump;
        char later[8] = "";

        (void)state;
        run_until_the_end(&pump, false, "first");
        print(&pump, "later");
        assert_string_equal(outputs_result(&pump.outputs, 0).text, "first");
        assert_int_equal(outputs_take_source(&pump.outputs, 1), -1);

        scoped_fd int source = outputs_take_source(&pump.outputs, 0);
        assert_int_equal(read(source, later, sizeof later), 5);
}

static void hides_a_secret_that_spans_the_end(void **state)
{
        scoped(pump_release) struct pump pump;
        scoped_buffer struct buffer log = { 0 };

        (void)state;
        run_until_the_end(&pump, true, "first " SECRET_START);
        assert_int_equal(outputs_continue(&pump.outputs, buffer_sink, &log, NULL), 0);
        print(&pump, SECRET_REST " later o");
        close_fd(&pump.writer);
        handle_until_delivered(&pump);
        assert_string_equal(outputs_result(&pump.outputs, 0).text, "first ");
        assert_string_equal(log.data, "[REDACTED] later o");
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(hands_over_a_source_that_still_has_a_writer),
                cmocka_unit_test(hides_a_secret_that_spans_the_end),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
