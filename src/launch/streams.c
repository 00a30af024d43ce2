#include "launch/streams.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "launch/input_file.h"

enum {
        REQUESTS_FILENO = 3,
        ANSWERS_FILENO = 4,
};

static bool wants_terminal(const cloche_spec *spec)
{
        if (spec->terminal != TERMINAL_AUTO)
                return spec->terminal == TERMINAL_ON;
        return !spec->input_file && spec->streams[CLOCHE_STDIN] >= 0 && isatty(spec->streams[CLOCHE_STDIN]) &&
               isatty(spec->streams[CLOCHE_STDOUT]);
}

static struct destination destination_of(const cloche_spec *spec, cloche_stream stream)
{
        return (struct destination){ spec->streams[stream], spec->host.outputs[stream].sink,
                                     spec->host.outputs[stream].context };
}

struct stream_wishes stream_wishes_of(const cloche_spec *spec, bool protocol)
{
        return (struct stream_wishes){
                .input = spec->streams[CLOCHE_STDIN],
                .text = spec->host.input,
                .output = { .to = { destination_of(spec, CLOCHE_STDOUT),
                                    destination_of(spec, CLOCHE_STDERR) },
                            .notice = spec->host.notice,
                            .notice_context = spec->host.notice_context,
                            .log_limit_given = spec->log_limit_given,
                            .log_limit = spec->log_limit,
                            .terminal = !protocol && wants_terminal(spec) },
                .protocol = protocol,
        };
}

void streams_init(struct streams *streams, struct stream_wishes wishes)
{
        *streams = (struct streams){ .wishes = wishes,
                                     .input = NO_INPUT,
                                     .terminal = { .master = -1, .keyboard = -1, .screen = -1 },
                                     .protocol = { -1, -1 } };
        memset(streams->far_ends, -1, sizeof streams->far_ends);
        memset(streams->owned, -1, sizeof streams->owned);
        outputs_init(&streams->outputs, &wishes.output);
}

/* The near end does not block. */
static int open_pipe(struct streams *streams, int place, int *near, cloche_error *error)
{
        const bool worker_writes = place != REQUESTS_FILENO;
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) < 0)
                return fail_errno(error, "cannot make a pipe to the worker");
        streams->far_ends[place] = streams->owned[place] = ends[worker_writes];
        *near = ends[!worker_writes];
        return fcntl(*near, F_SETFL, O_NONBLOCK) < 0 ? fail_errno(error, "cannot make a pipe to the worker")
                                                     : 0;
}

int streams_open_input(struct streams *streams, cloche_error *error)
{
        const struct stream_wishes *wishes = &streams->wishes;
        const struct sink *screen = &streams->outputs.each[0].sink;
        struct terminal *terminal = wishes->output.terminal ? &streams->terminal : NULL;

        if (wishes->file) {
                TRY(input_file_copy(wishes->file, &streams->owned[STDIN_FILENO], error));
                streams->far_ends[STDIN_FILENO] = streams->owned[STDIN_FILENO];
                return 0;
        }
        if (terminal && terminal->master < 0)
                TRY(terminal_open_master(wishes->sandbox_root, &terminal->master, error));
        if (terminal)
                TRY(terminal_open(terminal, wishes->input, screen->to.fd, &streams->owned[STDIN_FILENO],
                                  error));
        streams->far_ends[STDIN_FILENO] = streams->owned[STDIN_FILENO];
        streams->input.yields_keyboard = !terminal && !(S_ISCHR(screen->type) && isatty(screen->to.fd));
        return input_open(&streams->input, wishes->input, wishes->text, terminal,
                          &streams->far_ends[STDIN_FILENO], error);
}

static int read_terminal(struct streams *streams, cloche_error *error)
{
        streams->far_ends[STDOUT_FILENO] = streams->far_ends[STDIN_FILENO];
        if ((streams->outputs.each[0].source = fcntl(streams->terminal.master, F_DUPFD_CLOEXEC, 0)) < 0)
                return fail_errno(error, "cannot open a pseudo-terminal");
        return 0;
}

int streams_open_outputs(struct streams *streams, cloche_error *error)
{
        struct output *outputs = streams->outputs.each;

        TRY(streams->wishes.output.terminal ? read_terminal(streams, error)
                                            : open_pipe(streams, STDOUT_FILENO, &outputs[0].source, error));
        if (!streams->outputs.merged)
                return open_pipe(streams, STDERR_FILENO, &outputs[1].source, error);
        streams->far_ends[STDERR_FILENO] = streams->far_ends[STDOUT_FILENO];
        return 0;
}

static int open_protocol(struct streams *streams, cloche_error *error)
{
        TRY(open_pipe(streams, REQUESTS_FILENO, &streams->protocol[0], error));
        return open_pipe(streams, ANSWERS_FILENO, &streams->protocol[1], error);
}

int streams_open(struct streams *streams, cloche_error *error)
{
        TRY(streams->wishes.protocol ? open_protocol(streams, error) : streams_open_input(streams, error));
        return streams_open_outputs(streams, error);
}

void streams_close_far_ends(struct streams *streams)
{
        for (size_t i = 0; i < COUNT(streams->owned); i++)
                close_fd(&streams->owned[i]);
}

int streams_start_output(struct streams *streams, const struct matcher *matcher, struct events events,
                         cloche_error *error)
{
        return outputs_start(&streams->outputs, matcher, events, error);
}

int streams_start_input(struct streams *streams, struct events events, cloche_error *error)
{
        return input_start(&streams->input, events_from(events, OUTPUTS_EVENT_COUNT), error);
}

int streams_handle(struct streams *streams, uint32_t event, cloche_error *error)
{
        streams->outputs.interactive = input_is_open(&streams->input) || streams->elsewhere.input_is_open;
        if (event < OUTPUTS_EVENT_COUNT)
                return outputs_handle(&streams->outputs, event, error);
        return input_move(&streams->input, event - OUTPUTS_EVENT_COUNT == INPUT_TIMER, error);
}

void streams_notice(void *context, const char *line)
{
        struct streams *streams = context;

        streams->outputs.screen_is_raw = streams->terminal.is_raw || streams->elsewhere.screen_is_raw;
        outputs_notice(&streams->outputs, line);
}

int streams_suspend(struct streams *streams, cloche_error *error)
{
        /* First passes on what the worker wrote as it stopped, such as the sequences that leave its
         * screen. */
        int result = outputs_flush(&streams->outputs, error);

        terminal_restore(&streams->terminal);
        return result;
}

int streams_resume(struct streams *streams, cloche_error *error)
{
        return input_move(&streams->input, false, error);
}

int streams_end(struct streams *streams, cloche_error *error)
{
        input_close(&streams->input);
        int result = outputs_end(&streams->outputs, error);
        streams_delivered(streams);
        return result;
}

bool streams_delivered(struct streams *streams)
{
        if (!outputs_delivered(&streams->outputs))
                return false;
        terminal_restore(&streams->terminal);
        return true;
}

cloche_output streams_result(const struct streams *streams, cloche_stream stream)
{
        return outputs_result(&streams->outputs, stream - CLOCHE_STDOUT);
}

void streams_release(struct streams *streams)
{
        streams_close_far_ends(streams);
        input_close(&streams->input);
        outputs_release(&streams->outputs);
        terminal_restore(&streams->terminal);
        close_fd(&streams->protocol[0]);
        close_fd(&streams->protocol[1]);
        close_fd(&streams->terminal.master);
}
