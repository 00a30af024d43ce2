#include "launch/output.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "base/file.h"

enum {
        READ_SIZE = 128 * 1024,
        /* A splice takes a whole one of a pipe's 16 slots, whereas small writes would share one. */
        SMALLEST_SPLICE = 16 * 1024,
};

#define TERMINAL_CAPACITY MIB /* no less than a pseudo-terminal holds; the kernel does not tell */
#define NOTICE_BACKLOG MIB
#define STALL_CHECK SECOND

void output_init(struct output *output, struct destination to)
{
        *output = (struct output){ .source = -1, .timer = -1, .events = { .epoll = -1 } };
        sink_init(&output->sink, to);
}

static int fail_to_pass_on(cloche_error *error)
{
        return fail_errno(error, "cannot pass on the output");
}

static int sink_pipe(const struct output *output)
{
        return S_ISFIFO(output->sink.type) ? output->sink.to.fd : -1;
}

static int watch_source(struct output *output, bool wanted)
{
        if (wanted == output->is_watched)
                return 0;
        output->is_watched = wanted;
        if (wanted)
                return events_watch(output->events, output->source, EPOLLIN, OUTPUT_SOURCE);
        events_forget(output->events, output->source);
        return 0;
}

/* Nothing more goes out, not even what was held back. */
static void abandon(struct output *output)
{
        watch_source(output, false);
        close_fd(&output->source);
        events_close(output->events, &output->timer);
        widening_end(&output->widening, -1, sink_pipe(output));
        sink_release(&output->sink);
        output->is_abandoned = true;
        output->is_unfinished = false;
}

static bool can_read(const struct output *output)
{
        return output->source >= 0 && !output->has_hung_up && !sink_is_busy(&output->sink);
}

/* Nothing is left to wait for but the reader. */
static bool is_stalled(const struct output *output)
{
        return output->phase != OUTPUT_RUNNING && sink_is_busy(&output->sink);
}

static bool awaits_pause(const struct output *output)
{
        return output->phase == OUTPUT_RUNNING && output->censor.redactor && !sink_is_busy(&output->sink) &&
               redactor_awaits_pause(output->censor.redactor, output->interactive);
}

/* Makes the epoll and the timer fit the state. A timer that fires early is set again, which costs less than
 * moving it at every read. */
static int await_next(struct output *output)
{
        TRY(watch_source(output, output->phase == OUTPUT_RUNNING && can_read(output)));
        if (output_is_delivered(output)) {
                widening_end(&output->widening, output->source, sink_pipe(output));
                /* The sink's copy of the descriptor would keep the reader from seeing the end. */
                sink_release(&output->sink);
        }
        if (output->timer_runs || !(is_stalled(output) || awaits_pause(output)))
                return 0;
        uint64_t now = clock_now();
        output->timer_runs = true;
        return events_set_timer(output->events, &output->timer,
                                is_stalled(output) ? STALL_CHECK : MAX(output->deadline, now + 1) - now,
                                OUTPUT_TIMER);
}

/* Ends each step, whose failure is in `cause`. */
static int settle(struct output *output, int result, cloche_error *cause, cloche_error *error)
{
        if (result >= 0 && (output->is_abandoned || await_next(output) == 0))
                return 0;
        if (result >= 0)
                error_set(cause, errno, "cannot watch the worker's output");
        abandon(output);
        return cause->number == EPIPE ? 0 : fail_with(error, cause);
}

int output_start(struct output *output, const struct matcher *matcher, uint64_t limit, struct events events,
                 cloche_error *error)
{
        cloche_error cause;

        output->events = events;
        output->sink.events = events_from(events, OUTPUT_SINK);
        censor_init(&output->censor, &output->sink, limit);
        if (output->source < 0)
                return 0;
        /* The worker's very next write must fail. Closing a terminal would hang up even on a silent one. */
        if (!output->is_terminal && sink_watch_reader(&output->sink) < 0)
                return fail_errno(error, "cannot watch the worker's output");
        /* Only into a pipe. In a file, splice moves the offset without the lock that other writers to the
         * same log rely on. */
        output->may_splice =
                !matcher && limit == CLOCHE_NO_LIMIT && sink_pipe(output) >= 0 && !output->is_terminal;
        return settle(output, censor_start(&output->censor, matcher, output->continues, &cause), &cause,
                      error);
}

/* These two return how many bytes they took out of the source. */
static ssize_t splice_through(struct output *output, size_t size, cloche_error *error)
{
        ssize_t moved = sink_splice(&output->sink, output->source, size);

        if (moved < 0)
                return fail_to_pass_on(error);
        output->spliced += (uint64_t)moved;
        return moved;
}

static ssize_t copy_through(struct output *output, size_t most, cloche_error *error)
{
        char data[READ_SIZE];
        ssize_t size = TEMP_FAILURE_RETRY(read(output->source, data, MIN(most, sizeof data)));

        /* A master says EIO while nobody has the terminal open. Closing it would hang up on the worker. */
        output->has_hung_up = size == 0 || (size < 0 && errno == EIO);
        if (size <= 0)
                return output->has_hung_up || errno == EAGAIN ? 0 : fail_to_pass_on(error);

        output->is_flowing = size >= SMALLEST_SPLICE;
        head_add(&output->head, (struct bytes){ data, (size_t)size });
        if (output->raw && output->raw->size <= output->raw_limit)
                buffer_append(output->raw, data, (size_t)size);
        TRY(censor_write(&output->censor, (struct bytes){ data, (size_t)size }, error));
        /* Past the limit nothing is written, so no write would fail. */
        if (output_counts(output).truncated && sink_has_lost_reader(&output->sink)) {
                errno = EPIPE;
                return fail_to_pass_on(error);
        }
        return size;
}

static ssize_t move(struct output *output, size_t most, cloche_error *error)
{
        if (!can_read(output) || !output->censor.redactor)
                return 0;
        size_t waiting =
                output->may_splice && output->is_flowing && !output->raw ? waiting_in(output->source) : 0;
        ssize_t size = waiting >= SMALLEST_SPLICE ? splice_through(output, MIN(waiting, most), error) : 0;

        if (size == 0 && !sink_is_busy(&output->sink))
                size = copy_through(output, most, error);
        if (size > 0 && output->is_flowing)
                widening_count(&output->widening, (size_t)size, output->source, sink_pipe(output));
        return size;
}

static int run(struct output *output, bool by_timer, bool was_busy, cloche_error *error)
{
        /* This also reads when the timer fires: this process may have been the one that paused, with the rest
         * of a secret still unread. */
        ssize_t size = move(output, SSIZE_MAX, error);
        uint64_t now = clock_now();

        TRY(size);
        if (size || was_busy)
                output->deadline = now + REDACTOR_PAUSE;
        if (by_timer && now >= output->deadline && awaits_pause(output))
                return redactor_pause(output->censor.redactor, output->interactive, error);
        return 0;
}

static void write_notice(struct output *output, struct bytes text)
{
        if (output->sink.pending.size < NOTICE_BACKLOG)
                censor_write_notice(&output->censor, text);
}

static int drain(struct output *output, cloche_error *error)
{
        while (output->left && !sink_is_busy(&output->sink)) {
                ssize_t size = move(output, output->left, error);

                TRY(size);
                output->left = size || sink_is_busy(&output->sink) ? output->left - (size_t)size : 0;
        }
        if (output->left)
                return 0;
        output->phase = OUTPUT_DRAINED;
        /* What is held may be the start of a secret whose rest a process in the background still writes. */
        output->is_unfinished = output->continues && output_has_writers(output);
        if (output->censor.redactor)
                TRY(output->is_unfinished ? redactor_pause(output->censor.redactor, true, error)
                                          : cloche_redactor_finish(output->censor.redactor, error));
        write_notice(output, buffer_bytes(&output->last_notices));
        buffer_release(&output->last_notices);
        return 0;
}

static int advance(struct output *output, uint32_t event, cloche_error *error)
{
        const bool was_busy = sink_is_busy(&output->sink);

        if (event == OUTPUT_SINK && sink_resume(&output->sink) < 0)
                return fail_to_pass_on(error);
        if (output->phase == OUTPUT_RUNNING)
                return run(output, event == OUTPUT_TIMER, was_busy, error);
        if (output->phase == OUTPUT_DRAINING)
                TRY(drain(output, error));
        /* Output is cut into other pieces than the worker wrote, which may fill a pipe's slots only half.
         * What would have fitted must still fit, for a caller that reads only after the end. */
        if (output->sink.is_full && event == OUTPUT_SOURCE)
                grow_pipe(sink_pipe(output), 2 * USUAL_PIPE_SIZE);
        return 0;
}

int output_handle(struct output *output, uint32_t event, cloche_error *error)
{
        cloche_error cause;

        if (output->is_abandoned)
                return 0;
        output->timer_runs &= event != OUTPUT_TIMER;
        if (event == OUTPUT_TIMER && output->hurried && is_stalled(output)) {
                output->was_dropped = true;
                abandon(output);
                return 0;
        }
        return settle(output, advance(output, event, &cause), &cause, error);
}

int output_catch_up(struct output *output, uint64_t deadline, cloche_error *error)
{
        TRY(output_handle(output, OUTPUT_SOURCE, error));
        while (sink_is_busy(&output->sink) && sink_await(&output->sink, deadline))
                TRY(output_handle(output, OUTPUT_SINK, error));
        return 0;
}

void output_add_notice(struct output *output, struct bytes text)
{
        cloche_error cause;

        if (output->is_abandoned)
                return;
        if (output->phase != OUTPUT_DRAINING)
                write_notice(output, text);
        else if (output->last_notices.size < NOTICE_BACKLOG)
                buffer_append(&output->last_notices, text.data, text.size);
        settle(output, 0, &cause, NULL);
}

int output_end(struct output *output, cloche_error *error)
{
        if (output->phase != OUTPUT_RUNNING)
                return 0;
        output->phase = OUTPUT_DRAINING;
        output->timer_runs = false;
        output->left = output->is_terminal   ? TERMINAL_CAPACITY
                       : output->has_hung_up ? 0
                                             : waiting_in(output->source);
        /* The worker may have opened its terminal again. */
        output->has_hung_up &= !output->is_terminal;
        return output_handle(output, OUTPUT_SOURCE, error);
}

bool output_is_delivered(const struct output *output)
{
        return output->is_abandoned ? output->phase != OUTPUT_RUNNING
                                    : output->phase == OUTPUT_DRAINED && !sink_is_busy(&output->sink);
}

bool output_has_writers(const struct output *output)
{
        return output->source >= 0 && !output->has_hung_up && ready_for(output->source, POLLIN) != POLLHUP;
}

int output_continue(struct output *output, struct destination to, cloche_error *error)
{
        cloche_error cause;

        sink_release(&output->sink);
        sink_init(&output->sink, to);
        output->sink.events = events_from(output->events, OUTPUT_SINK);
        output->phase = OUTPUT_RUNNING;
        censor_lift_limit(&output->censor);
        output->continues = output->may_splice = false;
        return settle(output, 0, &cause, error);
}

cloche_counts output_counts(const struct output *output)
{
        cloche_counts counts = censor_counts(&output->censor);

        counts.total_bytes += output->spliced;
        counts.retained_bytes += output->spliced;
        counts.truncated |= output->was_dropped;
        return counts;
}

void output_release(struct output *output)
{
        abandon(output);
        censor_release(&output->censor);
        buffer_release(&output->last_notices);
}
