#include "report/page.h"

#include <math.h>

enum {
        MOST_ROWS_SHOWN = 50,
        MOST_VALUES_NAMED = 8,
};

const char *printable(struct arena *arena, const char *text)
{
        const size_t size = 4 * strlen(text) + 1;
        char *copy = arena_allocate(arena, size);

        if (copy)
                text_printable(bytes_of(text), copy, size);
        return copy ?: "";
}

size_t count_characters(const char *text)
{
        size_t count = 0;

        for (; *text; text++)
                count += (*text & 0xc0) != 0x80;
        return count;
}

/* At least three digits, and no exponent. */
static const char *rounded(struct arena *arena, double value)
{
        const double size = fabs(value);

        if (size && (size < 0.1 || size >= 1e9))
                return arena_format(arena, "%.3g", value);
        return arena_format(arena, "%.*f",
                            size >= 99.95 || !size ? 0
                            : size >= 9.995        ? 1
                            : size >= 1            ? 2
                                                   : 3,
                            value);
}

const char *quantity(struct arena *arena, double value, enum unit unit, double typical)
{
        static const char *const times[] = { "ns", "µs", "ms", "s" }, *const sizes[] = { "B", "KiB", "MiB",
                                                                                         "GiB" };
        const double step = unit == UNIT_BYTES ? 1024 : 1000;
        size_t scale = 0;

        /* A metric may be a count, or a score whose sixth digit decides. */
        if (unit == UNIT_NONE)
                return arena_format(arena, value == rint(value) ? "%.15g" : "%.6g", value);
        for (; typical >= step && scale + 1 < COUNT(times); scale++) {
                typical /= step;
                value /= step;
        }
        return arena_format(arena, "%s %s", rounded(arena, value),
                            (unit == UNIT_BYTES ? sizes : times)[scale]);
}

/* As in "9 succeeded, 1 timeout". */
static const char *tally(struct arena *arena, const struct results *results, struct series series)
{
        const char *text = "";

        for (int named = 0; series.count && named < MOST_VALUES_NAMED; named++) {
                const char *value = printable(arena, results->texts.items[(size_t)*series.values]);

                text = arena_format(arena, "%s%s%zu %s", text, named ? ", " : "", series_take_equal(&series),
                                    value);
        }
        return series.count ? arena_format(arena, "%s, %zu others", text, series.count) : text;
}

static void describe_figures(struct arena *arena, enum unit unit, struct table_line *line)
{
        const struct estimate median = line->figures.median, ratio = line->figures.ratio;

        line->cells[COLUMN_VALUE] = quantity(arena, median.value, unit, median.value);
        if (!isnan(median.low))
                line->cells[COLUMN_INTERVAL] =
                        arena_format(arena, "%s to %s", quantity(arena, median.low, unit, median.value),
                                     quantity(arena, median.high, unit, median.value));
        if (!isnan(ratio.value))
                line->cells[COLUMN_RATIO] = line->is_baseline
                                                    ? "baseline"
                                                    : arena_format(arena, "%sx", rounded(arena, ratio.value));
        if (!isnan(ratio.low))
                line->cells[COLUMN_RATIO_INTERVAL] = arena_format(
                        arena, "%sx to %sx", rounded(arena, ratio.low), rounded(arena, ratio.high));
}

static size_t rows_shown(const struct report_case *group)
{
        return group->row_count < MOST_ROWS_SHOWN ? group->row_count : MOST_ROWS_SHOWN;
}

static void fill_table(const struct results *results, const struct report_case *group, uint32_t measure,
                       struct table *table)
{
        for (const struct row *row = group->rows; row < group->rows + rows_shown(group); row++) {
                struct table_line line = { { "", "", "", "", "" },
                                           series_of(results, row, measure),
                                           .is_baseline = row == group->baseline };

                if (!line.series.count)
                        continue;
                line.cells[COLUMN_NAME] = printable(table->arena, row->label);
                if (table->unit == UNIT_TEXT) {
                        line.cells[COLUMN_VALUE] = tally(table->arena, results, line.series);
                } else {
                        line.figures = figures_of(results, row, line.series);
                        describe_figures(table->arena, table->unit, &line);
                }
                for (size_t column = table->columns; column < COLUMN_COUNT; column++)
                        table->columns = *line.cells[column] ? column + 1 : table->columns;
                list_add(table->arena, &table->lines, line);
        }
}

/* The first measure from `start` on that a row of the page has; past the last one if there is none. */
static uint32_t next_measure(const struct results *results, const struct report_case *group, uint32_t start)
{
        uint32_t next = (uint32_t)results->measures.count;

        for (size_t i = 0; i < rows_shown(group); i++) {
                const struct series series = series_from(results, &group->rows[i], start);

                if (series.count && series.measure < next)
                        next = series.measure;
        }
        return next;
}

/* The first two different texts among a case's runs, or NULL for the second. */
struct pair {
        const char *first, *second;
};

static struct pair differing_texts(const struct results *results, const struct report_case *group,
                                   uint32_t measure)
{
        struct pair pair = { 0 };

        for (size_t i = 0; i < group->row_count && !pair.second; i++)
                for (struct series series = series_of(results, &group->rows[i], measure); series.count;
                     series_take_equal(&series)) {
                        const char *text = results->texts.items[(size_t)*series.values];

                        pair.first = pair.first ?: text;
                        pair.second = pair.second ?: text == pair.first ? NULL : text;
                }
        return pair;
}

static const char *list_noisy_rows(struct arena *arena, const struct results *results,
                                   const struct report_case *group)
{
        const char *names = NULL;
        size_t count = 0;

        for (const struct row *row = group->rows; row < group->rows + group->row_count; row++) {
                const struct series time = series_of(results, row, MEASURE_TIME),
                                    phase = series_of(results, row, MEASURE_EXECUTE);

                const bool has_noisy_time = time.count && is_noisy(time.values, time.count);
                const bool has_noisy_phase = phase.count && is_noisy(phase.values, phase.count);

                if ((has_noisy_time || has_noisy_phase) && count++ < MOST_VALUES_NAMED)
                        names = names ? arena_format(arena, "%s, %s", names, row->label) : row->label;
        }
        return count > MOST_VALUES_NAMED
                       ? arena_format(arena, "%s and %zu more", names, count - MOST_VALUES_NAMED)
                       : names;
}

string_list notes_on(struct arena *arena, const struct results *results, const struct report_case *group)
{
        const struct pair hosts = differing_texts(results, group, MEASURE_HOST);
        const char *noisy = list_noisy_rows(arena, results, group);
        string_list notes = { 0 };

        if (noisy)
                list_add(arena, &notes,
                         arena_format(arena,
                                      "Noisy: %s. The middle half of the times spans more than a tenth of "
                                      "their median.",
                                      noisy));
        if (hosts.second)
                list_add(arena, &notes,
                         arena_format(arena, "The runs come from different hosts, such as \"%s\" and \"%s\".",
                                      hosts.first, hosts.second));
        if (differing_texts(results, group, MEASURE_EVALUATOR).second)
                list_add(arena, &notes, "The metrics come from different evaluators.");
        return notes;
}

static void write_case(const struct results *results, const struct report_case *group,
                       const struct layout *layout, struct buffer *page)
{
        scoped(arena_release) struct arena arena = { 0 };
        string_list notes = notes_on(&arena, results, group);

        if (*group->label)
                layout->heading(page, printable(&arena, group->label));
        for (uint32_t index = 0; (index = next_measure(results, group, index)) < results->measures.count;
             index++) {
                const struct measure *measure = &results->measures.items[index];
                struct table table = { &arena, measure->unit,
                                       .head.cells = { printable(&arena, measure->title),
                                                       measure->unit == UNIT_TEXT ? "runs" : "median",
                                                       "95% interval", "ratio", "95% interval" } };

                fill_table(results, group, index, &table);
                layout->table(page, &table);
        }
        if (group->row_count > MOST_ROWS_SHOWN)
                layout->paragraph(page,
                                  arena_format(&arena,
                                               "These are the first %d of %zu rows; --format csv has all.",
                                               MOST_ROWS_SHOWN, group->row_count));
        list_each (note, &notes)
                layout->paragraph(page, printable(&arena, *note));
        page->exhausted |= arena.exhausted;
}

static void write_summary(const struct results *results, const struct layout *layout, struct buffer *page)
{
        scoped(arena_release) struct arena arena = { 0 };
        const char *text = arena_format(&arena, "%zu run%s", results->runs, results->runs == 1 ? "" : "s");
        size_t *counts = arena_allocate(&arena, results->texts.count * sizeof *counts), measured = 0,
               most = 0, named = 0;

        list_each (row, &results->rows) {
                const struct series verdicts = series_of(results, row, MEASURE_VERDICT);
                const size_t count = series_of(results, row, MEASURE_TIME).count;

                for (size_t i = 0; counts && i < verdicts.count; i++)
                        counts[(size_t)verdicts.values[i]]++;
                measured += count;
                most = count > most ? count : most;
        }
        for (size_t i = 0; counts && i < results->texts.count && named < MOST_ROWS_SHOWN; i++)
                if (counts[i])
                        text = arena_format(&arena, "%s%s %zu %s", text, named++ ? "," : ":", counts[i],
                                            results->texts.items[i]);
        text = arena_format(&arena, "%s.%s%s%s", text,
                            measured < results->runs ? " Only the good runs enter the figures." : "",
                            most && most < FEWEST_FOR_AN_INTERVAL ? " An interval needs six runs." : "",
                            results->unfinished_lines ? " A line that is not yet whole was left out." : "");
        layout->paragraph(page, printable(&arena, text));
        page->exhausted |= arena.exhausted;
}

void write_page(const struct results *results, const struct layout *layout, struct buffer *page)
{
        buffer_format(page, "%s", layout->opening);
        write_summary(results, layout, page);
        list_each (group, &results->cases)
                write_case(results, group, layout, page);
        buffer_format(page, "%s", layout->closing);
}
