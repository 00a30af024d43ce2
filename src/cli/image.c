#include "cli/cli.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"

#define USAGE "load FILE [NAME] | ls | rm NAME..."
#define CLEAR_LINE "\r\033[K"

struct meter {
        bool on_terminal;
        char step[64];
        uint64_t shown_at;
};

const char *format_size(uint64_t bytes, char text[static 16])
{
        static const char *const units[] = { "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
        double size = (double)bytes / 1024;
        size_t unit = 0;

        for (; size >= 1000; unit++)
                size /= 1024;
        snprintf(text, 16, "%.1f %s", size, units[unit]);
        return text;
}

/* A terminal has one line that changes. A log gets one for each step, and more only if that takes long. */
static int show_progress(void *context, const char *step, uint64_t done, uint64_t total)
{
        struct meter *meter = context;
        char part[16], whole[16];

        if (!meter->on_terminal && same(step, meter->step) && clock_now() < meter->shown_at + 5 * SECOND)
                return 0;
        snprintf(meter->step, sizeof meter->step, "%s", step);
        meter->shown_at = clock_now();
        fprintf(stderr, "%scloche: %s: %s%s%s%s", meter->on_terminal ? CLEAR_LINE : "", step,
                format_size(done, part), total ? " of " : "", total ? format_size(total, whole) : "",
                meter->on_terminal ? "" : "\n");
        return 0;
}

static const char *text_of(const json_t *image, const char *key)
{
        return json_string_value(json_object_get(image, key));
}

static int print_images(const struct invocation *invocation, const char *json, bool with_heading,
                        cloche_error *error)
{
        scoped_json json_t *images = NULL;
        scoped_buffer struct buffer table = { 0 };
        int width = (int)strlen("NAME");
        char size[16];
        json_t *image;
        size_t index;

        if (invocation_value(invocation, "json"))
                return print_line(json, error);
        TRY(json_parse(bytes_of(json), "the list of images", 0, &images, error));
        json_array_foreach (images, index, image)
                if ((int)strlen(text_of(image, "name")) > width)
                        width = (int)strlen(text_of(image, "name"));
        if (with_heading)
                buffer_format(&table, "\n%-*s  %-19s  %10s", width, "NAME", "DIGEST", "SIZE");
        json_array_foreach (images, index, image)
                buffer_format(
                        &table, "\n%-*s  %.19s  %10s", width, text_of(image, "name"),
                        text_of(image, "digest"),
                        format_size((uint64_t)json_integer_value(json_object_get(image, "size")), size));
        TRY(buffer_check(&table, error));
        return print_line(table.data + 1, error);
}

static int load(const struct invocation *invocation, const char *path, const char *name, cloche_error *error)
{
        struct meter meter = { .on_terminal = isatty(STDERR_FILENO) };
        scoped_free char *json = NULL;
        int result =
                cloche_image_load(path, name, invocation_value(invocation, "quiet") ? NULL : show_progress,
                                  &meter, &json, error);

        if (meter.on_terminal && meter.shown_at)
                fputs(CLEAR_LINE, stderr);
        return result < 0 ? -1 : print_images(invocation, json, false, error);
}

static int list(const struct invocation *invocation, cloche_error *error)
{
        scoped_free char *json = NULL;

        TRY(cloche_image_list(&json, error));
        return print_images(invocation, json, true, error);
}

static int remove_each(const char *const *names, cloche_error *error)
{
        for (; *names; names++)
                TRY(cloche_image_remove(*names, error));
        return 0;
}

static int run(const struct invocation *invocation, cloche_error *error)
{
        const char *const *words = invocation->operands.items;
        size_t count = invocation->operands.count;

        if ((count == 2 || count == 3) && same(words[0], "load"))
                return load(invocation, words[1], words[2], error);
        if (count == 1 && same(words[0], "ls"))
                return list(invocation, error);
        if (count >= 2 && same(words[0], "rm"))
                return remove_each(words + 1, error);
        return fail(error, "image: expected " USAGE);
}

static const cloche_option options[] = {
        { .name = "json", .help = "print the images as JSON" },
        { .name = "quiet", .help = "show no progress", .letter = 'q' },
        { 0 },
};

const struct cli_command command_image = {
        .name = "image",
        .usage = USAGE,
        .summary = "load, list and remove the root file systems for --image",
        .options = options,
        .run = run,
};
