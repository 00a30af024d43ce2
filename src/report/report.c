/* From folders of results to a report in one of the formats. */
#include <locale.h>

#include "base/path.h"
#include "report/data.h"
#include "report/labels.h"
#include "report/page.h"
#include "report/read.h"

enum {
        PIECE_SIZE = 64 * 1024,
};

static const struct format {
        const char *name;
        const struct layout *layout; /* or else */
        void (*write_row)(const struct results *results, const struct row *row, struct buffer *text);
} formats[] = {
        { "table", &terminal_layout, NULL }, { "markdown", &markdown_layout, NULL },
        { "html", &html_layout, NULL },      { "csv", NULL, write_csv_row },
        { "json", NULL, write_json_row },
};

/* A folder that is named twice would count each run twice, and narrow every interval. */
static int read_folders(struct results *results, const char *const folders[], cloche_error *error)
{
        string_list canonical = { 0 };

        results->has_several_folders = folders[0] && folders[1];
        for (const char *const *folder = folders; *folder; folder++) {
                TRY(results_read(results, *folder, error));
                list_add(&results->arena, &canonical, path_canonical(&results->arena, *folder) ?: *folder);
        }
        list_sort(&canonical, compare_strings);
        for (size_t i = 1; i < canonical.count; i++)
                if (same(canonical.items[i], canonical.items[i - 1]))
                        return fail(error, "%s is named twice", canonical.items[i]);
        TRY(arena_check(&results->arena, 0, error));
        return results->runs ? 0 : fail(error, "there are no results to report yet");
}

static int pass_on(struct buffer *text, cloche_sink sink, void *context, cloche_error *error)
{
        TRY(buffer_check(text, error));
        if (text->size && sink(context, text->data, text->size) < 0)
                return fail_errno(error, "cannot write the report");
        text->size = 0;
        return 0;
}

static int write_report(const struct results *results, const struct format *format, cloche_sink sink,
                        void *context, cloche_error *error)
{
        scoped_buffer struct buffer text = { 0 };

        if (format->layout)
                write_page(results, format->layout, &text);
        for (size_t i = 0; format->write_row && i < results->rows.count; i++) {
                format->write_row(results, &results->rows.items[i], &text);
                if (text.size >= PIECE_SIZE)
                        TRY(pass_on(&text, sink, context, error));
        }
        return pass_on(&text, sink, context, error);
}

int cloche_report(const char *const folders[], const char *baseline, const char *format_name,
                  cloche_sink sink, void *context, cloche_error *error)
{
        scoped(results_release) struct results results = { 0 };
        const struct format *format = formats;
        cloche_error ignored;

        error = error ?: &ignored;
        while (format_name && !same(format->name, format_name))
                if (++format == formats + COUNT(formats))
                        return fail(error, "--format: expected table, csv, json, markdown or html");
        results_begin(&results);
        TRY(read_folders(&results, folders, error));
        TRY(results_finish(&results, error));
        TRY(results_label(&results, baseline, error));

        /* The host's locale may write a comma for the decimal point. */
        locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
        if (!plain)
                return fail_memory(error);
        locale_t before = uselocale(plain);
        int result = write_report(&results, format, sink, context, error);
        uselocale(before);
        freelocale(plain);
        return result;
}
