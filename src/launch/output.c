#include "launch/output.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/sigpipe.h"

enum {
        READ_SIZE = 64 * 1024,
};

#define ECHO_PAUSE (50 * MILLISECOND)

int output_start(struct output *output, const struct matcher *matcher, uint64_t limit, cloche_error *error)
{
        struct stat source, sink;

        if (events_watch(output->events, output->source, EPOLLIN, OUTPUT_SOURCE) < 0)
                return fail_errno(error, "cannot watch the worker");
        /* Not into a file: splice moves its offset without the lock that other writers to one log rely on. */
        output->splices = !matcher && limit == CLOCHE_NO_LIMIT && output->sink >= 0 &&
                          fstat(output->sink, &sink) == 0 && S_ISFIFO(sink.st_mode) &&
                          fstat(output->source, &source) == 0 && S_ISFIFO(source.st_mode);
        if (output->sink < 0)
                return redactor_create(matcher, limit, buffer_sink, &output->captured, &output->redactor,
                                       error);
        return redactor_create(matcher, limit, fd_sink, &output->sink, &output->redactor, error);
}

static ssize_t splice_through(const struct output *output)
{
        scoped(sigpipe_release) struct sigpipe_hold hold = sigpipe_hold();
        struct pollfd sink = { .fd = output->sink, .events = POLLOUT },
                      source = { .fd = output->source, .events = POLLIN };

        for (;;) {
                ssize_t size = splice(output->source, NULL, output->sink, NULL, INT_MAX, SPLICE_F_NONBLOCK);

                if (size >= 0 || errno != EAGAIN || poll(&source, 1, 0) == 0)
                        return size;
                poll(&sink, 1, -1);
        }
}

static void enlarge_if_busy(struct output *output, size_t size)
{
        if (size >= READ_SIZE && !output->enlarged) {
                output->enlarged = true;
                enlarge_pipe(output->source);
                enlarge_pipe(output->sink);
        }
}

/* Nothing more goes out, not even what was held back. */
static int give_up(struct output *output, const cloche_error *cause, cloche_error *error)
{
        events_close(output->events, &output->source);
        output->abandoned = true;
        return cause->number == EPIPE ? 0 : fail_with(error, cause);
}

int output_move(struct output *output, cloche_error *error)
{
        char data[READ_SIZE];
        cloche_error cause;

        if (output->source < 0)
                return 0;
        ssize_t size = output->splices ? splice_through(output) : read(output->source, data, sizeof data);
        if (size < 0 && (errno == EAGAIN || errno == EINTR))
                return errno == EINTR;
        /* A master says EIO while nobody has the terminal open. Closing it would hang up on the worker. */
        if (size == 0 || (size < 0 && errno == EIO)) {
                events_forget(output->events, output->source);
                return 0;
        }
        if (size < 0) {
                error_set(&cause, errno, "cannot pass on the worker's output");
                return give_up(output, &cause, error);
        }

        enlarge_if_busy(output, (size_t)size);
        if (output->raw && output->raw->size <= output->raw_limit)
                buffer_append(output->raw, data, (size_t)size);
        if (output->splices)
                output->spliced += (uint64_t)size;
        else if (cloche_redactor_write(output->redactor, data, (size_t)size, &cause) < 0)
                return give_up(output, &cause, error);
        return 1;
}

int output_await_echo(struct output *output, cloche_error *error)
{
        uint64_t delay = !output->abandoned && redactor_holds_echo(output->redactor) ? ECHO_PAUSE : 0;

        return events_set_timer(output->events, &output->echo_timer, delay, OUTPUT_TIMER) < 0
                       ? fail_errno(error, "cannot set a timer")
                       : 0;
}

int output_release_echo(struct output *output, cloche_error *error)
{
        cloche_error cause;
        /* The pause may have been this process's own, with the rest of a secret waiting to be read. */
        int moved = output_move(output, error);

        if (moved)
                return moved < 0 ? -1 : 0;
        if (!output->abandoned && redactor_holds_echo(output->redactor) &&
            redactor_release_echo(output->redactor, &cause) < 0)
                return give_up(output, &cause, error);
        return 0;
}

int output_finish(struct output *output, cloche_error *error)
{
        cloche_error cause;
        int moved;

        if (!output->redactor)
                return 0;
        while ((moved = output_move(output, error)) > 0)
                continue;
        TRY(moved);
        events_close(output->events, &output->source);
        events_close(output->events, &output->echo_timer);
        if (!output->abandoned && cloche_redactor_finish(output->redactor, &cause) < 0)
                return give_up(output, &cause, error);
        return 0;
}

cloche_output output_result(const struct output *output)
{
        struct bytes captured = buffer_bytes(&output->captured);
        cloche_output result = { .text = captured.data, .size = captured.size };

        if (output->redactor)
                result.counts = cloche_redactor_counts(output->redactor);
        result.counts.total_bytes += output->spliced;
        result.counts.retained_bytes += output->spliced;
        return result;
}

void output_release(struct output *output)
{
        close_fd(&output->source);
        close_fd(&output->echo_timer);
        cloche_redactor_free(take(output->redactor));
        buffer_release(&output->captured);
}
