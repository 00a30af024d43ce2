#include "launch/outputs.h"

#include <sys/stat.h>

enum {
        CAPTURE_LIMIT = 64 * 1024,
};

#define LONGEST_FLUSH (250 * MILLISECOND)

static bool is_captured(const struct outputs *outputs, size_t index)
{
        return outputs->wishes.to[index].fd < 0 && !outputs->wishes.to[index].call;
}

void outputs_init(struct outputs *outputs, const struct output_wishes *wishes)
{
        *outputs = (struct outputs){ .wishes = *wishes };
        for (size_t i = 0; i < COUNT(outputs->each); i++) {
                const struct destination capture = { -1, buffer_sink, &outputs->captured[i] };

                output_init(&outputs->each[i], is_captured(outputs, i) ? capture : wishes->to[i]);
                outputs->each[i].continues = wishes->continues;
        }
        outputs->each[0].is_terminal = wishes->terminal;
        outputs->merged = sink_is_same(&outputs->each[0].sink, &outputs->each[1].sink);
}

int outputs_start(struct outputs *outputs, const struct matcher *matcher, struct events events,
                  cloche_error *error)
{
        const struct output_wishes *wishes = &outputs->wishes;

        outputs->matcher = matcher;
        for (uint32_t i = 0; i < COUNT(outputs->each); i++) {
                uint64_t limit = wishes->log_limit_given   ? wishes->log_limit
                                 : is_captured(outputs, i) ? CAPTURE_LIMIT
                                                           : CLOCHE_NO_LIMIT;

                if (outputs->ceiling && outputs->ceiling < limit)
                        limit = outputs->ceiling;
                TRY(output_start(&outputs->each[i], matcher, limit,
                                 events_from(events, i * OUTPUT_EVENT_COUNT), error));
        }
        return 0;
}

/* Whether redaction has changed binary data that a program will read. A log that a person reads is fine. */
static bool is_damaged(const struct outputs *outputs, const struct output *output)
{
        const mode_t type = output->sink.type;
        const bool has_own_place = !outputs->merged && (S_ISREG(type) || S_ISFIFO(type) || S_ISSOCK(type));

        return has_own_place && output_counts(output).redactions && head_is_binary(&output->head);
}

/* Damage is reported only at the end, so that the worker is not cut short. */
static int judge(struct outputs *outputs, cloche_error *error)
{
        if (outputs->is_judged || !outputs_delivered(outputs))
                return 0;
        outputs->is_judged = true;
        for (size_t i = 0; i < COUNT(outputs->each); i++)
                if (is_damaged(outputs, &outputs->each[i]))
                        return fail(
                                error,
                                "the binary data on standard %s held a secret, and redaction has damaged it; "
                                "leave the secret out, or let the worker write the data to a file",
                                i == 0 ? "output" : "error");
        return 0;
}

int outputs_handle(struct outputs *outputs, uint32_t event, cloche_error *error)
{
        struct output *output = &outputs->each[event / OUTPUT_EVENT_COUNT];

        output->interactive = output->is_terminal || outputs->interactive;
        output->hurried = outputs->hurried;
        int result = output_handle(output, event % OUTPUT_EVENT_COUNT, error);
        if (outputs->has_continued && (output->has_hung_up || output->is_abandoned) &&
            output_end(output, result < 0 ? NULL : error) < 0)
                return -1;
        return result < 0 ? -1 : judge(outputs, error);
}

bool outputs_take_hang_up(struct outputs *outputs)
{
        const struct output *output = &outputs->each[0];

        if (outputs->hang_up || !output->is_terminal || !output->is_abandoned || outputs->has_continued)
                return false;
        return outputs->hang_up = true;
}

bool outputs_are_over_limit(const struct outputs *outputs)
{
        return outputs->ceiling && !outputs->has_continued &&
               output_counts(&outputs->each[0]).total_bytes + output_counts(&outputs->each[1]).total_bytes >
                       outputs->ceiling;
}

void outputs_notice(struct outputs *outputs, const char *line)
{
        const struct output_wishes *wishes = &outputs->wishes;
        scoped_buffer struct buffer text = { 0 };

        if (!line || (!wishes->notice && is_captured(outputs, 1)))
                return;
        if (!wishes->notice)
                buffer_format(&text, "cloche: ");
        if (redact_text(outputs->matcher, bytes_of(line), &text, NULL) < 0)
                return;
        if (wishes->notice) {
                wishes->notice(wishes->notice_context, buffer_bytes(&text).data);
                return;
        }
        buffer_format(&text, outputs->screen_is_raw ? "\r\n" : "\n");
        if (!text.exhausted)
                output_add_notice(&outputs->each[outputs->merged ? 0 : 1], buffer_bytes(&text));
}

int outputs_flush(struct outputs *outputs, cloche_error *error)
{
        return output_catch_up(&outputs->each[0], clock_now() + LONGEST_FLUSH, error);
}

int outputs_end(struct outputs *outputs, cloche_error *error)
{
        int first = output_end(&outputs->each[0], error);

        if (output_end(&outputs->each[1], first < 0 ? NULL : error) < 0 || first < 0)
                return -1;
        return judge(outputs, error);
}

bool outputs_delivered(const struct outputs *outputs)
{
        return output_is_delivered(&outputs->each[0]) && output_is_delivered(&outputs->each[1]);
}

int outputs_take_source(struct outputs *outputs, size_t index)
{
        struct output *output = &outputs->each[index];

        return output_has_writers(output) ? take_fd(&output->source) : -1;
}

int outputs_continue(struct outputs *outputs, cloche_sink sink, void *context, cloche_error *error)
{
        outputs->has_continued = outputs->is_judged = true;
        outputs->interactive = false;
        for (size_t i = 0; i < COUNT(outputs->each); i++)
                if (outputs->each[i].is_unfinished)
                        TRY(output_continue(&outputs->each[i], (struct destination){ -1, sink, context },
                                            error));
        return 0;
}

void outputs_hurry(struct outputs *outputs)
{
        outputs->hurried = true;
}

bool outputs_were_dropped(const struct outputs *outputs)
{
        return outputs->each[0].was_dropped || outputs->each[1].was_dropped;
}

cloche_output outputs_result(const struct outputs *outputs, size_t index)
{
        struct bytes captured = buffer_bytes(&outputs->captured[index]);

        return (cloche_output){ output_counts(&outputs->each[index]), captured.data, captured.size };
}

void outputs_release(struct outputs *outputs)
{
        for (size_t i = 0; i < COUNT(outputs->each); i++) {
                output_release(&outputs->each[i]);
                buffer_release(&outputs->captured[i]);
        }
}
