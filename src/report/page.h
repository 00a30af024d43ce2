/* A report as people read it, in words and rounded figures. The table, Markdown and HTML only lay it out. */
#pragma once

#include "report/results.h"

enum {

        COLUMN_NAME,
        COLUMN_VALUE,
        COLUMN_INTERVAL,
        COLUMN_RATIO,
        COLUMN_RATIO_INTERVAL,
        COLUMN_COUNT,
};

struct table_line {
        const char *cells[COLUMN_COUNT]; /* never NULL, and without control characters */
        struct series series;
        struct figures figures;
        bool is_baseline;
};

/* One measure of one case. */
struct table {
        struct arena *arena;
        enum unit unit;
        size_t columns;
        struct table_line head; /* its name is the measure's title */
        LIST(struct table_line) lines;
};

/* Every text that it is given is free of control characters. */
struct layout {
        const char *opening, *closing;
        void (*heading)(struct buffer *page, const char *text);
        void (*table)(struct buffer *page, const struct table *table);
        void (*paragraph)(struct buffer *page, const char *text);
};

extern const struct layout terminal_layout, markdown_layout, html_layout;

void write_page(const struct results *results, const struct layout *layout, struct buffer *page);

/* What a reader should know before believing a case's figures. */
string_list notes_on(struct arena *arena, const struct results *results, const struct report_case *group);

/* With control characters spelled out. */
const char *printable(struct arena *arena, const char *text);

/* As in "12.3 ms", with the unit that suits `typical`. */
const char *quantity(struct arena *arena, double value, enum unit unit, double typical);

size_t count_characters(const char *text);
