/* One row's bar, as inline SVG. It holds figures only, and so needs no escaping. */
#pragma once

#include "report/page.h"

/* What the ends of a table's bars stand for. It always includes zero. */
struct scale {
        double low, high;
};

struct scale scale_of(const struct table *table);

/* The median as a bar, the runs as ticks, and the interval as a whisker. */
void draw_bar(struct buffer *page, const struct table_line *line, struct scale scale);
