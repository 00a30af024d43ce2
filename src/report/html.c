/* The layout for a browser: one file, with no script and nothing to fetch. */
#include "report/chart.h"

static const char opening[] =
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
        "<meta name=\"viewport\" content=\"width=device-width\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
        "'unsafe-inline'\">\n"
        "<title>Results</title>\n<style>\n"
        ":root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif }\n"
        "body { max-width: 68rem; margin: 2rem auto; padding: 0 1rem }\n"
        "h2 { margin-top: 2.5rem; overflow-wrap: anywhere }\n"
        "table { border-collapse: collapse; margin: 1.2rem 0; font-variant-numeric: tabular-nums }\n"
        "th, td { padding: .15rem 1.2rem .15rem 0; text-align: left }\n"
        "thead th { border-bottom: 1px solid #8886; font-weight: normal; color: #777 }\n"
        "thead th:first-child { font-weight: bold; color: inherit }\n"
        "tr > :first-child { width: 14rem; min-width: 14rem; overflow-wrap: anywhere }\n"
        ".figure { text-align: right; white-space: nowrap }\n"
        "svg { display: block }\n"
        "rect { fill: #4a90d9 }\n"
        "rect.baseline { fill: #9aa5b1 }\n"
        "path { stroke: currentColor; fill: none }\n"
        "path.runs { opacity: .45 }\n"
        "</style>\n</head>\n<body>\n<h1>Results</h1>\n";

static const char closing[] = "<p><small>A bar is a median, its whisker the 95% interval, and each tick "
                              "below it a run.</small></p>\n"
                              "</body>\n</html>\n";

static void write_element(struct buffer *page, const char *tag, const char *attributes, const char *text)
{
        buffer_format(page, "<%s%s>", tag, attributes);
        for (; *text; text++)
                if (strchr("&<>\"'", *text))
                        buffer_format(page, "&#%d;", *text);
                else
                        buffer_append(page, text, 1);
        buffer_format(page, "</%s>", tag);
}

static void write_heading(struct buffer *page, const char *text)
{
        write_element(page, "h2", "", text);
        buffer_append(page, "\n", 1);
}

static void write_paragraph(struct buffer *page, const char *text)
{
        write_element(page, "p", "", text);
        buffer_append(page, "\n", 1);
}

static void write_line(struct buffer *page, const struct table *table, const struct table_line *line,
                       struct scale scale)
{
        const bool has_figures = table->unit != UNIT_TEXT;
        const char *tag = line == &table->head ? "th" : "td";

        buffer_format(page, "<tr>");
        write_element(page, tag, "", line->cells[COLUMN_NAME]);
        if (has_figures) {
                buffer_format(page, "<%s>", tag);
                if (line != &table->head)
                        draw_bar(page, line, scale);
                buffer_format(page, "</%s>", tag);
        }
        for (size_t column = COLUMN_VALUE; column < table->columns; column++)
                write_element(page, tag, has_figures ? " class=\"figure\"" : "", line->cells[column]);
        buffer_format(page, "</tr>\n");
}

static void write_table(struct buffer *page, const struct table *table)
{
        const struct scale scale = scale_of(table);

        buffer_format(page, "<table>\n<thead>");
        write_line(page, table, &table->head, scale);
        buffer_format(page, "</thead>\n");
        list_each (line, &table->lines)
                write_line(page, table, line, scale);
        buffer_format(page, "</table>\n");
}

const struct layout html_layout = { opening, closing, write_heading, write_table, write_paragraph };
