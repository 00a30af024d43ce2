/* The layouts for a terminal and for Markdown. */
#include "report/page.h"

#include <sys/param.h>

static void begin_block(struct buffer *page)
{
        buffer_append(page, "\n", page->size > 0);
}

static void plain_paragraph(struct buffer *page, const char *text)
{
        begin_block(page);
        buffer_format(page, "%s\n", text);
}

static void plain_heading(struct buffer *page, const char *text)
{
        begin_block(page);
        buffer_format(page, "== %s\n", text);
}

static void plain_line(struct buffer *page, const struct table *table, const struct table_line *line,
                       const size_t *widths)
{
        const bool is_head = line == &table->head;
        size_t gap = is_head ? 0 : 2;

        for (size_t column = 0; column < table->columns; column++) {
                const char *cell = line->cells[column];
                const size_t spare = widths[column] - count_characters(cell) - (column || is_head ? 0 : 2);
                const bool to_the_right =
                        table->unit != UNIT_TEXT && (column == COLUMN_VALUE || column == COLUMN_RATIO);

                if (!widths[column])
                        continue;
                gap += to_the_right ? spare : 0;
                if (*cell) {
                        buffer_format(page, "%*s%s", (int)gap, "", cell);
                        gap = 0;
                }
                gap += (to_the_right ? 0 : spare) + 2;
        }
        buffer_append(page, "\n", 1);
}

static void plain_table(struct buffer *page, const struct table *table)
{
        /* Wide enough for the usual titles, so that the tables line up. */
        size_t widths[COLUMN_COUNT] = { [COLUMN_NAME] = 25 };

        for (size_t column = 0; column < table->columns; column++) {
                list_each (line, &table->lines)
                        widths[column] =
                                MAX(widths[column], count_characters(line->cells[column]) + (column ? 0 : 2));
                /* An empty column is left out. */
                if (widths[column])
                        widths[column] = MAX(widths[column], count_characters(table->head.cells[column]));
        }
        begin_block(page);
        plain_line(page, table, &table->head, widths);
        list_each (line, &table->lines)
                plain_line(page, table, line, widths);
}

const struct layout terminal_layout = { "", "", plain_heading, plain_table, plain_paragraph };

/* A backslash makes any punctuation plain. With it before a colon, an at sign and the dot of "www.", a text
 * does not become a link either. */
static void markdown_text(struct buffer *page, const char *text)
{
        for (const char *at = text; *at; at++) {
                const bool ends_www = *at == '.' && at - text >= 3 && strncasecmp(at - 3, "www", 3) == 0;

                buffer_append(page, "\\", ends_www || strchr("\\`*_[]<>|&#~$@", *at) || after(at, ":/"));
                buffer_append(page, at, 1);
        }
}

static void markdown_paragraph(struct buffer *page, const char *text)
{
        begin_block(page);
        markdown_text(page, text);
        buffer_append(page, "\n", 1);
}

static void markdown_heading(struct buffer *page, const char *text)
{
        begin_block(page);
        buffer_format(page, "## ");
        markdown_text(page, text);
        buffer_append(page, "\n", 1);
}

static void markdown_line(struct buffer *page, const struct table *table, const struct table_line *line)
{
        for (size_t column = 0; column < table->columns; column++) {
                buffer_format(page, "| ");
                markdown_text(page, line->cells[column]);
                buffer_format(page, " ");
        }
        buffer_format(page, "|\n");
}

static void markdown_table(struct buffer *page, const struct table *table)
{
        begin_block(page);
        markdown_line(page, table, &table->head);
        for (size_t column = 0; column < table->columns; column++)
                buffer_format(page, "| ---%s ", column && table->unit != UNIT_TEXT ? ":" : "");
        buffer_format(page, "|\n");
        list_each (line, &table->lines)
                markdown_line(page, table, line);
}

const struct layout markdown_layout = { "", "", markdown_heading, markdown_table, markdown_paragraph };
