#include "report/data.h"

#include <math.h>

#include "report/page.h"

static const char *const unit_names[] = {
        [UNIT_NONE] = "", [UNIT_NANOSECONDS] = "ns", [UNIT_BYTES] = "bytes", [UNIT_TEXT] = ""
};

static void write_number(struct buffer *text, const char *before, double value, const char *unknown)
{
        if (isnan(value))
                buffer_format(text, "%s%s", before, unknown);
        else if (fabs(value) < 0x1p53 && value == rint(value))
                buffer_format(text, "%s%lld", before, (long long)value);
        else
                buffer_format(text, "%s%.15g", before, value);
}

/* A spreadsheet takes a cell that starts with one of these signs for a formula, even in quotes. */
static void write_cell(struct arena *arena, struct buffer *text, const char *cell)
{
        cell = printable(arena, cell);
        const char first = cell[strspn(cell, " ")];

        buffer_format(text, "\"%s", first && strchr("=+-@", first) ? "'" : "");
        for (; *cell; cell++) {
                buffer_append(text, "\"", *cell == '"');
                buffer_append(text, cell, 1);
        }
        buffer_format(text, "\",");
}

static void write_csv_start(const struct results *results, const struct row *row, uint32_t index,
                            const char *value, size_t runs, struct buffer *text)
{
        scoped(arena_release) struct arena arena = { 0 };
        const struct measure *measure = &results->measures.items[index];

        write_cell(&arena, text, results->cases.items[row->case_index].label);
        write_cell(&arena, text, row->label);
        write_cell(&arena, text, measure->name);
        write_cell(&arena, text, value);
        buffer_format(text, "%zu,%s", runs, unit_names[measure->unit]);
        text->exhausted |= arena.exhausted;
}

static void write_csv_estimate(struct buffer *text, struct estimate estimate)
{
        write_number(text, ",", estimate.value, "");
        write_number(text, ",", estimate.low, "");
        write_number(text, ",", estimate.high, "");
}

void write_csv_row(const struct results *results, const struct row *row, struct buffer *text)
{
        if (row == results->rows.items)
                buffer_format(
                        text,
                        "case,name,measure,value,runs,unit,median,low,high,ratio,ratio_low,ratio_high\n");
        series_each (series, results, row) {
                if (results->measures.items[series.measure].unit != UNIT_TEXT) {
                        const struct figures figures = figures_of(results, row, series);

                        write_csv_start(results, row, series.measure, "", series.count, text);
                        write_csv_estimate(text, figures.median);
                        write_csv_estimate(text, figures.ratio);
                        buffer_format(text, "\n");
                        continue;
                }
                while (series.count) {
                        const char *value = results->texts.items[(size_t)*series.values];

                        write_csv_start(results, row, series.measure, value, series_take_equal(&series),
                                        text);
                        buffer_format(text, ",,,,,,\n");
                }
        }
}

/* A folder's name need not be UTF-8, which JSON must be. */
static void write_string(struct buffer *text, const char *before, const char *string)
{
        scoped(arena_release) struct arena arena = { 0 };

        buffer_format(text, "%s", before);
        json_write_string(bytes_of(is_utf8(bytes_of(string)) ? string : printable(&arena, string)), text,
                          NULL);
        text->exhausted |= arena.exhausted;
}

static void write_json_series(const struct results *results, const struct row *row, struct series series,
                              struct buffer *text)
{
        const struct measure *measure = &results->measures.items[series.measure];

        write_string(text, "{\"measure\":", measure->name);
        if (measure->unit == UNIT_TEXT) {
                for (const char *before = ",\"counts\":{"; series.count; before = ",") {
                        write_string(text, before, results->texts.items[(size_t)*series.values]);
                        buffer_format(text, ":%zu", series_take_equal(&series));
                }
                buffer_format(text, "}}");
                return;
        }
        const struct figures figures = figures_of(results, row, series);

        buffer_format(text, ",\"runs\":%zu,\"unit\":\"%s\"", series.count, unit_names[measure->unit]);
        write_number(text, ",\"median\":", figures.median.value, "null");
        write_number(text, ",\"low\":", figures.median.low, "null");
        write_number(text, ",\"high\":", figures.median.high, "null");
        write_number(text, ",\"ratio\":", figures.ratio.value, "null");
        write_number(text, ",\"ratio_low\":", figures.ratio.low, "null");
        write_number(text, ",\"ratio_high\":", figures.ratio.high, "null");
        buffer_format(text, "}");
}

static void begin_json_case(const struct results *results, const struct report_case *group,
                            struct buffer *text)
{
        scoped(arena_release) struct arena arena = { 0 };
        const string_list notes = notes_on(&arena, results, group);

        write_string(text,
                     group == results->cases.items ? "{\"version\":1,\"cases\":[\n{\"case\":"
                                                   : ",\n{\"case\":",
                     group->label);
        buffer_format(text, ",\"notes\":[");
        list_each (note, &notes)
                write_string(text, note == notes.items ? "" : ",", *note);
        buffer_format(text, "],\"rows\":[");
        text->exhausted |= arena.exhausted;
}

void write_json_row(const struct results *results, const struct row *row, struct buffer *text)
{
        const struct report_case *group = &results->cases.items[row->case_index];

        if (row == group->rows)
                begin_json_case(results, group, text);
        write_string(text, row == group->rows ? "\n{\"name\":" : ",\n{\"name\":", row->label);
        buffer_format(text, ",\"runs\":%u,\"measures\":[", row->runs);
        series_each (series, results, row) {
                buffer_append(text, ",", series.measure != MEASURE_VERDICT);
                write_json_series(results, row, series, text);
        }
        buffer_format(text, "]}");
        if (row == group->rows + group->row_count - 1)
                buffer_format(text, "]}");
        if (row == results->rows.items + results->rows.count - 1)
                buffer_format(text, "]}\n");
}
