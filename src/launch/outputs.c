#include "launch/outputs.h"

#include <sys/stat.h>

#include "base/file.h"

enum {
        CAPTURE_LIMIT = 64 * 1024,
};

static bool lead_to_one_place(int a, int b)
{
        struct stat first, second;

        return a >= 0 && b >= 0 && fstat(a, &first) == 0 && fstat(b, &second) == 0 &&
               first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

void outputs_init(struct outputs *outputs, const struct output_wishes *wishes)
{
        *outputs = (struct outputs){ .wishes = *wishes,
                                     .merged = lead_to_one_place(wishes->sinks[0], wishes->sinks[1]) };
        for (size_t i = 0; i < COUNT(outputs->each); i++)
                outputs->each[i] = (struct output){
                        .source = -1, .sink = wishes->sinks[i], .echo_timer = -1, .events = { .epoll = -1 }
                };
}

int outputs_start(struct outputs *outputs, const struct matcher *matcher, struct events events,
                  cloche_error *error)
{
        const struct output_wishes *wishes = &outputs->wishes;

        outputs->matcher = matcher;
        for (uint32_t i = 0; i < COUNT(outputs->each); i++) {
                struct output *output = &outputs->each[i];

                output->events = events_from(events, i * OUTPUT_EVENT_COUNT);
                if (output->source >= 0)
                        TRY(output_start(output, matcher,
                                         wishes->log_limit_given ? wishes->log_limit
                                         : output->sink < 0      ? CAPTURE_LIMIT
                                                                 : CLOCHE_NO_LIMIT,
                                         error));
        }
        return 0;
}

int outputs_handle(struct outputs *outputs, uint32_t event, cloche_error *error)
{
        struct output *output = &outputs->each[event / OUTPUT_EVENT_COUNT];

        TRY(event % OUTPUT_EVENT_COUNT == OUTPUT_TIMER ? output_release_echo(output, error)
                                                       : output_move(output, error));
        if (output != outputs->each || !outputs->wishes.terminal)
                return 0;
        outputs->hang_up = output->abandoned;
        return output_await_echo(output, error);
}

bool outputs_take_hang_up(struct outputs *outputs)
{
        bool hang_up = outputs->hang_up;

        outputs->hang_up = false;
        return hang_up;
}

void outputs_notice(struct outputs *outputs, const char *line)
{
        scoped_buffer struct buffer text = { 0 };
        int sink = outputs->each[1].sink;

        if (!line || sink < 0)
                return;
        buffer_format(&text, "cloche: ");
        if (redact_text(outputs->matcher, bytes_of(line), &text, NULL) < 0)
                return;
        buffer_format(&text, outputs->screen_is_raw ? "\r\n" : "\n");
        if (!text.exhausted)
                write_all(sink, text.data, text.size);
}

int outputs_end(struct outputs *outputs, cloche_error *error)
{
        int first = output_finish(&outputs->each[0], error);

        outputs->ending = true;
        return output_finish(&outputs->each[1], first < 0 ? NULL : error) < 0 ? -1 : first;
}

bool outputs_delivered(const struct outputs *outputs)
{
        return outputs->ending;
}

void outputs_hurry(struct outputs *outputs)
{
        outputs->hurried = true;
}

void outputs_release(struct outputs *outputs)
{
        for (size_t i = 0; i < COUNT(outputs->each); i++)
                output_release(&outputs->each[i]);
}
